"""Finding, choosing, checking and fetching opacity tables."""

import shutil
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlparse

import h5py
import numpy as np
import pytest

import tierra
from helpers import WASP_39
from opacity_tables import cross_section, write_table
from tierra import InputError, Notice
from tierra.atmosphere import library

pytestmark = pytest.mark.filterwarnings("ignore::tierra.Notice")
MICRONS = np.geomspace(2.1, 5.8, 103)
RANGE = (2.85, 5.2)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home/.config"))
    monkeypatch.delenv("PRT_INPUT_DATA_PATH", raising=False)
    return tmp_path / "home"


def table(folder, name, gas="H2O", microns=MICRONS, **options):
    opacities = cross_section(gas, microns)[:, None]
    return write_table(folder / f"{name}.ktable.petitRADTRANS.h5", microns, opacities, **options)


def files_of(folder, **options):
    air = tierra.Atmosphere(WASP_39, folder, wavelengths=RANGE, **options)
    return {gas: found["file"].partition(".k")[0] for gas, found in air.provenance["opacities"].items()}


def test_the_main_isotopologue_is_taken_and_gases_that_cannot_matter_are_not(tmp_path):
    names = [
        *(
            "1H-2H-16O__VTT.R1000_0.3-50mu",
            "1H2-16O__POKAZATEL__R1000_0.3-50mu",
            "1H2-18O__HotWat78.R1000_0.3-50mu",
        ),
        *(
            "13C-16O__HITEMP.R1000_0.1-250mu",
            "C-O-NatAbund__Chubb.R1000_0.3-50mu",
            "12C-1H3-2H__HITRAN.R1000_0.3-50mu",
        ),
        *(
            "16O-12C-32S__OYT8.R1000_0.3-50mu",
            "40Ca_p__Kurucz.R1000_0.1-250mu",
            "56Fe__Kurucz.R1000_0.1-250mu",
        ),
        "48Ti-16O__McKemmish.R1000_0.1-250mu",
    ]
    for name in names:
        table(tmp_path / "loose", name)
    assert files_of(tmp_path / "loose") == {"H2O": names[1], "CO": names[4], "OCS": names[6]}
    assert files_of(tmp_path, gases="h2o,Fe") == {"H2O": names[1], "Fe": names[8]}
    table(tmp_path / "heavy", names[0])
    with pytest.raises(InputError, match="no k-table of a main isotopologue"):
        files_of(tmp_path / "heavy")


def test_a_line_list_is_the_user_s_or_petitradtrans_s_choice_or_else_named(tmp_path, home):
    names = [
        "1H2-16O__HITEMP.R1000_0.1-250mu",
        "1H2-16O__POKAZATEL.R1000_0.3-50mu",
        "1H2-16O__POKAZATEL.R50_0.3-50mu",
    ]
    for name in names:
        table(tmp_path / "tables", name)
    with pytest.warns(Notice, match="also holds HITEMP"):
        assert files_of(tmp_path / "tables")["H2O"] == names[1]
    assert files_of(tmp_path / "tables", line_lists={"H2O": "hitemp"})["H2O"] == names[0]
    assert files_of(tmp_path / "tables", line_lists="H2O=R50")["H2O"] == names[2]
    with pytest.raises(InputError, match="no table of H2O has the line list 'BT2'"):
        files_of(tmp_path / "tables", line_lists="H2O=BT2")
    (home / ".petitradtrans").mkdir(parents=True)
    (home / ".petitradtrans/petitradtrans_config_file.ini").write_text(
        f"[Default files]\n{library.LINES}/H2O/1H2-16O = {names[0]}{library.LINE_SUFFIX}\n"
        f"[Paths]\nprt_input_data_path = {tmp_path / 'tables'}\n"
    )
    assert files_of(None)["H2O"] == names[0]


def test_a_table_that_ends_short_is_named(tmp_path):
    table(tmp_path, "1H2-16O__a.R100_2-6mu")
    table(tmp_path, "32S-16O2__a.R100_2-6mu", "SO2", MICRONS[MICRONS < 4.6], kelvins=(100, 1000))
    with pytest.warns(Notice, match="SO2.* covers only"), pytest.warns(Notice, match="SO2: 100 to 1000 K"):
        files_of(tmp_path)
    table(tmp_path, "12C-16O2__a.R100_2-4mu", "CO2", MICRONS[MICRONS < 4.1])
    with pytest.raises(InputError, match=r"table of CO2, 12C-16O2__a.* covers only 2.1 to 4.0"):
        files_of(tmp_path)
    with pytest.raises(InputError, match=r"cover only 2.1 to 5.8"):
        tierra.Atmosphere(WASP_39, tmp_path, wavelengths=(1, 4))


def test_tables_need_not_share_their_grids(tmp_path):
    spectra = []
    for name, microns, kelvins in (
        ("same", MICRONS, (100, 4000)),
        ("other", np.linspace(2, 6, 1500), (80, 700, 3000)),
    ):
        table(tmp_path / name, "1H2-16O__a.R100_2-6mu")
        table(tmp_path / name, "12C-1H4__a.R100_2-6mu", "CH4", microns, kelvins=kelvins)
        spectra.append(
            tierra.Atmosphere(WASP_39, tmp_path / name, "free", wavelengths=RANGE)(log_H2O=-3, log_CH4=-4)[1]
        )
    assert np.std(spectra[0] - spectra[1]) < 0.02 * np.std(spectra[0])


@pytest.mark.parametrize("damage", ["truncated", "web page", "no kcoeff", "nan"])
def test_a_damaged_table_is_named(tmp_path, damage):
    path = table(tmp_path, "1H2-16O__a.R100_2-6mu")
    if damage in ("truncated", "web page"):
        path.write_bytes(path.read_bytes()[:9000] if damage == "truncated" else b"<html></html>")
    else:
        with h5py.File(path, "r+") as file:
            file["kcoeff"][0, 0, 50] = np.nan
            if damage == "no kcoeff":
                del file["kcoeff"]
    with pytest.raises(InputError, match="1H2-16O__a"):
        tierra.Atmosphere(WASP_39, tmp_path)()


def test_a_changed_table_is_not_served_from_the_cache(tmp_path):
    depths = []
    for gas in ("H2O", "CO2"):
        table(tmp_path, "1H2-16O__a.R100_2-6mu", gas)
        depths.append(tierra.Atmosphere(WASP_39, tmp_path, "free")(log_H2O=-3)[1])
    assert np.argmax(depths[0]) != np.argmax(depths[1])


@contextmanager
def served(files, asked, cut_first=False):
    """As the library does, it answers a path that it lacks with a page and status 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            query = parse_qs(urlparse(self.path).query)
            content = files.get(query["p"][0], b"\n<!DOCTYPE html>") if query["dl"] == ["1"] else b""
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            asked.append((query["p"][0], start))
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(content) - start))
            self.end_headers()
            self.wfile.write(content[start : 200_000 if cut_first and len(asked) == 1 else None])

        def log_message(self, *words):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/files/"
        finally:
            server.shutdown()


@pytest.fixture
def library_files(opacities):
    air = tierra.Atmosphere(WASP_39, opacities)
    paths = {name: air.absorbers.tables.get(name) for name in library.ENTRIES}
    fallback = paths["H2--H2"]
    return {
        f"/{library.ENTRIES[name].path}": (found or fallback).path.read_bytes()
        for name, found in paths.items()
        if found or "--" in name
    }


def test_fetch_says_the_size_resumes_and_serves_later_fits(library_files, tmp_path, command):
    with pytest.raises(InputError, match="tierra fetch"):
        tierra.Atmosphere(WASP_39)
    asked = []
    with served(library_files, asked, cut_first=True) as url:
        words = (
            "fetch",
            "--opacities",
            "--gases",
            "h2o,CO2",
            "--base-url",
            url,
            "--output",
            tmp_path / "got",
        )
        status, printed = command(*words)
        assert (status, (tmp_path / "got").exists()) == (2, False)
        assert "6 tables, about 0.78 GB" in printed
        assert command(*words)[0] == 0
    water = library.ENTRIES["H2O"].path
    assert asked[1][0] == f"/{water}"
    assert asked[1][1] > 100_000
    assert (tmp_path / "got" / water).read_bytes() == library_files[f"/{water}"]
    assert tierra.Atmosphere(replace(WASP_39, temperature=900)).gases == ["H2O", "CO2"]
    shutil.rmtree(tmp_path / "got")
    with pytest.raises(InputError, match="no opacity tables yet"):
        tierra.Atmosphere(WASP_39)


def test_a_web_page_is_not_kept_as_a_table(library_files, tmp_path):
    with served(library_files, []) as url:
        with pytest.raises(InputError, match="Harris.*web page"):
            tierra.fetch(tmp_path / "got", opacities=True, gases=["H2O", "HCN"], base_url=url)
        with pytest.raises(InputError, match="must be among"):
            tierra.fetch(tmp_path / "got", opacities=True, gases="XY", base_url=url)
    assert [path.parent.name for path in tmp_path.rglob("*.h5*")] == ["1H2-16O"]
