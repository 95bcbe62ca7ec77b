import os
import pickle
from importlib.util import find_spec
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

import tierra
from opacity_tables import write_input_data
from tierra import cli, example
from tierra.forward.petitradtrans import import_radtrans

settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=5000, derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIERRA_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("TIERRA_REFERENCE_DATA")
    if not folder:
        pytest.skip(
            "needs other people's files: set TIERRA_REFERENCE_DATA to the folder that holds published/"
        )
    return Path(folder).parent if Path(folder).name == "published" else Path(folder)


@pytest.fixture(scope="session")
def input_data(tmp_path_factory):
    """Tiny opacity tables. petitRADTRANS gets a home of its own, with no address to download from."""
    if not find_spec("petitRADTRANS"):
        pytest.skip("needs the petitradtrans extra")
    home = tmp_path_factory.mktemp("home")
    (home / ".petitradtrans").mkdir()
    (home / ".petitradtrans/petitradtrans_config_file.ini").write_text("[URLs]\npRT_input_data_url = none\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        import_radtrans()
    return write_input_data(home / "input_data")


@pytest.fixture(scope="session")
def opacities(tmp_path_factory):
    """The stand-in tables."""
    return example.write_opacities(tmp_path_factory.mktemp("stand-in") / "opacities")


@pytest.fixture(scope="session")
def grid():
    return tierra.read_grid(example.EQUILIBRIUM)


@pytest.fixture(scope="session")
def spectrum():
    return tierra.read_spectrum(example.SPECTRUM)


@pytest.fixture(scope="session")
def example_fit(grid, spectrum):
    return tierra.fit(grid, spectrum)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's directory, which tests must leave unchanged, and its reports."""
    base = tmp_path_factory.getbasetemp()
    # The workers of one run share it.
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder, reports = shared / "demo", shared / "demo.pickle"
    with FileLock(shared / "demo.lock"):
        if not reports.exists():
            reports.write_bytes(pickle.dumps(tierra.demo(folder)))
    return folder, pickle.loads(reports.read_bytes())


@pytest.fixture
def command(capsys):
    """Run the command line in this process; return its status and everything that it printed."""

    def run(*words):
        status = cli.run([str(word) for word in words])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run
