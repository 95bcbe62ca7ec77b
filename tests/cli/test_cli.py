import os
import signal
import subprocess
import sys
import time

import pytest

from tierra import example
from tierra.cli.table import COMMANDS, options_of

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
TIERRA = [sys.executable, "-m", "tierra"]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_lists_every_option(command, name):
    status, printed = command(name, "--help")
    assert status == 0
    assert all(f"--{option.name}" in printed for option in options_of(COMMANDS[name]))
    assert name in command("--help")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "command is needed"),
        ("fti", "unknown command"),
        ("demo", "needs --output"),
        ("demo --output a b", "unexpected argument"),
        ("demo --output a --output b", "more than once"),
        ("demo --colour", "not recognized"),
        ("fit --chemestry free", "did you mean --chemistry"),
        ("demo --output a --threads 0", "threads must be"),
        ("fit --output a", "needs a planet or a grid: give --planet"),
        ("fit --output a --level 0,9", "decimal point"),
        ("fit --output a --range 3", "LOW:HIGH"),
        ("fit --output a --prior x", "NAME="),
        ("inspect absent", "absent"),
        ("replay .", "neither"),
    ],
)
def test_bad_usage(command, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    status, printed = command(*words.split())
    assert status == 2
    assert message in printed
    assert not list(tmp_path.iterdir())


def test_help_and_the_protocol_load_only_what_they_need(demo, tmp_path):
    def imported(*words):
        report = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "tierra", *words],
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        return {line.rpartition("|")[2].strip() for line in report.splitlines()}

    assert "numpy" not in imported("--help")
    loaded = imported(
        "protocol", "--grid", demo[0] / "prepared/equilibrium", "--smoke", "--output", tmp_path / "run"
    )
    assert "numpy" in loaded
    assert not loaded & {"scipy", "astropy", "matplotlib", "tqdm"}


@pytest.mark.parametrize("variable", ["SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS"])
def test_a_scheduler_s_cpu_count_is_respected(variable):
    code = [sys.executable, "-c", "from tierra import kernels; print(kernels.threads())"]
    assert subprocess.check_output(code, env=os.environ | {variable: "1"}, text=True).strip() == "1"


def writing_commands(demo):
    audit = demo[0] / "audit"
    bundles = [
        word
        for role in ("support", "calibration", "validation")
        for word in (f"--{role}", audit / "full-panel" / role)
    ]
    return {
        "demo": ["demo", "--output"],
        "fit": [
            "fit",
            "--grid",
            example.EQUILIBRIUM,
            "--spectrum",
            example.SPECTRUM,
            "--no-self-test",
            "--output",
        ],
        "prepare": [
            "prepare",
            "--family",
            "custom",
            "--archive",
            example.CLOUDY,
            "--instrument",
            example.SPECTRUM,
            "--output",
        ],
        "protocol": ["protocol", "--grid", demo[0] / "prepared/equilibrium", "--output"],
        "audit": ["audit", *bundles, "--observation", audit / "observation-full", "--output"],
        "inspect": ["inspect", example.SPECTRUM, "--figure"],
        "replay": ["replay", demo[0] / "protocol", "--figure"],
    }


WRITERS = ["demo", "fit", "prepare", "protocol", "audit", "inspect", "replay"]


@posix
@pytest.mark.parametrize("name", WRITERS)
def test_a_write_that_fails_leaves_nothing(demo, tmp_path, name):
    words = [
        "sh",
        "-c",
        'ulimit -f 1; exec "$@"',
        "sh",
        *TIERRA,
        *writing_commands(demo)[name],
        tmp_path / "new/out.png",
    ]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


@posix
@pytest.mark.parametrize(
    ("name", "signal_name"),
    [
        *((name, "SIGKILL") for name in WRITERS if name != "audit"),
        ("demo", "SIGINT"),
        ("protocol", "SIGTERM"),
        ("fit", "SIGHUP"),
    ],
)
def test_a_stopped_command_leaves_no_output(demo, tmp_path, name, signal_name):
    process = subprocess.Popen(
        [*TIERRA, *writing_commands(demo)[name], tmp_path / "out.png"], stderr=subprocess.PIPE, text=True
    )
    while (
        not list(tmp_path.glob(".*/*/*" if name in ("demo", "fit", "protocol") else ".*"))
        and process.poll() is None
    ):
        time.sleep(0.002)
    process.send_signal(getattr(signal, signal_name))
    errors = process.communicate(timeout=30)[1]
    assert not (tmp_path / "out.png").exists()
    assert "Traceback" not in errors
    assert signal_name == "SIGKILL" or (process.returncode == 130 and not list(tmp_path.iterdir()))


@posix
def test_a_signal_stops_a_kernel_that_would_run_for_many_minutes():
    code = (
        "import signal, numpy as np; from tierra import kernels; x = 0.01 * "
        "kernels.standard_normal((300_000, 40), seed=0);"
        "signal.signal(signal.SIGALRM, signal.default_int_handler); "
        "signal.setitimer(signal.ITIMER_REAL, 0.3);"
        "kernels.enumerate_posterior(x, x, np.arange(len(x)), np.ones(40))"
    )
    assert (
        "KeyboardInterrupt"
        in subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, timeout=30, check=False
        ).stderr
    )


@posix
def test_a_closed_standard_output_is_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*TIERRA, "inspect", example.SPECTRUM], stdout=writer, stderr=subprocess.PIPE, text=True, check=False
    )
    os.close(writer)
    assert done.stderr == ""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_fit_of_a_file_whose_name_is_not_utf8_replays(tmp_path):
    path = tmp_path / os.fsdecode(b"plan\xe8te.csv")
    path.write_bytes(example.SPECTRUM.read_bytes())
    fit = ["fit", "--grid", example.EQUILIBRIUM, "--spectrum", path, "--output", tmp_path / "out"]
    for words in (fit, ["replay", tmp_path / "out"]):
        done = subprocess.run([*TIERRA, *words], capture_output=True, check=False)
        assert done.returncode == 0, done.stderr
