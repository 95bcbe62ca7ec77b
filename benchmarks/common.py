import atexit
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import tierra
from tierra import example

ROOT = Path(__file__).parents[1]
ATMO_PATTERN = "trans-eqpt_HD-209458_{recirculation}_{log_metallicity}_{carbon_to_oxygen}_model.txt.gz"


def has_reference_data():
    return bool(os.environ.get("TIERRA_REFERENCE_DATA"))


def reference_data():
    folder = os.environ.get("TIERRA_REFERENCE_DATA")
    if not folder:
        sys.exit("Set TIERRA_REFERENCE_DATA to the folder that holds standin/ and published/.")
    return Path(folder).parent if Path(folder).name == "published" else Path(folder)


def prism_file():
    return reference_data() / "published/spectra/FIREFLy_transit_spectrum.txt"


def prism(shortest):
    return tierra.read_spectrum(prism_file()).between(shortest, None)


@cache
def example_spectrum():
    """127 bins like PRISM's above 2.3 micron, with errors like its own."""
    return tierra.read_spectrum(tierra.example.SPECTRUM)


def best_time(work, repeats=5, seconds=0.3):
    """Return the shortest of several runs, after a pause in which the last rival's threads stop spinning."""
    time.sleep(0.25)
    times = []
    start = time.perf_counter()
    while len(times) < repeats or (time.perf_counter() - start < seconds and repeats > 1):
        before = time.perf_counter()
        work()
        times.append(time.perf_counter() - before)
    return min(times)


def python(*arguments, **environment):
    paths = {"PYTHONPATH": str(ROOT / "tests")}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, check=True, capture_output=True, text=True, env=os.environ | paths | environment
    )


def duration(seconds):
    scale, unit = next(
        ((scale, unit) for scale, unit in ((1, "s"), (1e-3, "ms")) if seconds >= scale), (1e-6, "us")
    )
    return f"{seconds / scale:.3g} {unit}"


def row(work, ours, baseline="", theirs=None, remark=""):
    rival = ("", "") if theirs is None else (f"{baseline}, {duration(theirs)}", f"{theirs / ours:.1f}x")
    print(f"| {work} | {duration(ours)} | {rival[0]} | {rival[1]} | {remark} |", flush=True)


@cache
def atmosphere_opacities():
    """Seven gases over 2.8-5.3 micron from the reference data, or else the stand-ins."""
    if has_reference_data():
        return reference_data() / "opacities/input_data"
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return example.write_opacities(Path(folder, "opacities"))
