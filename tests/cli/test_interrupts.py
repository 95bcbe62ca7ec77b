"""A signal may land on any line, of tierra or of a library, and must end the command in the same way."""

import os
import subprocess
import sys
import textwrap

import pytest

from tierra.cleanup import scratch_folder

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

COMMAND = """
import os, signal, sys, time
from pathlib import Path
import numpy as np
from tierra import cache, cli, kernels
from tierra.io.outputs import new_directory, new_file
from tierra.tasks import run_tasks

def stop(*_, **__):
    signal.raise_signal(signal.SIGTERM)

def run(_):
    with new_directory("out") as staged:
{work}
    return 0

cli.run = run
cli.main()
"""

LANDINGS = {
    "in a finalizer, which may not raise": """
        class Archive:
            __del__ = stop
        Archive()
    """,
    "in a library that raises an error of its own": """
        try:
            stop()
        except BaseException as error:
            raise ImportError("initialization failed") from error
    """,
    "in a library that catches everything": """
        try:
            stop()
        except BaseException:
            pass
    """,
    "in a call that does not return to Python": """
        import hashlib, threading
        threading.Timer(0.1, stop).start()
        hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)
    """,
    "while a message is printed": """
        import io
        class Terminal(io.FileIO):
            write = stop
        sys.stderr = io.TextIOWrapper(io.BufferedWriter(Terminal(2, "w", closefd=False)))
        print("a message", file=sys.stderr, flush=True)
    """,
    "while the cache is written": """
        np.savez = stop
        cache.cached_array(["key"], lambda: np.zeros(1))
    """,
    "while workers write": """
        def write(task):
            if task:
                time.sleep(0.1)
                os.kill(parent, signal.SIGTERM)
            for count in range(100_000):
                with new_file(staged / f"{task}-{count}") as path:
                    path.touch()
        parent = os.getpid()
        kernels.set_threads(2)
        list(run_tasks(write, [0, 1], "writing", locally="processes"))
    """,
}


@pytest.mark.parametrize("landing", LANDINGS)
def test_a_signal_ends_the_command_wherever_it_lands(tmp_path, landing):
    work = textwrap.indent(textwrap.dedent(LANDINGS[landing]), " " * 8)
    done = subprocess.run(
        [sys.executable, "-c", COMMAND.format(work=work)],
        cwd=tmp_path,
        env=os.environ | {"TIERRA_CACHE": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert (done.returncode, done.stderr) == (130, "tierra: interrupted\n")
    assert not list(tmp_path.iterdir())


def test_other_users_cannot_enter_a_scratch_folder(tmp_path):
    with scratch_folder(tmp_path) as folder:
        assert folder.stat().st_mode & 0o077 == 0
