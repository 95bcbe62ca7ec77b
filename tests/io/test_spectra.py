import csv
import gzip

import astropy.units as u
import h5py
import numpy as np
import pytest
from astropy.table import QTable, Table
from scipy.io import netcdf_file

import tierra
from tierra import InputError, Spectrum, read_spectrum

W = np.round(3 + 0.02 * np.arange(14), 6)
D = np.round(0.021 + 2e-4 * np.sin(7 * W), 7)
E = np.round(6e-5 + 1e-5 * W, 7)
HALF = np.full(14, 0.01)
ZERO = np.zeros(14)
RATIO = np.sqrt(D)
RATIO_ERROR = E / 2 / np.sqrt(D)


def table(header, *columns, separator=" "):
    rows = [
        separator.join(cell if isinstance(cell, str) else f"{cell:.12g}" for cell in row)
        for row in zip(*columns, strict=True)
    ]
    return "\n".join([header, *rows, ""])


CSV = table("wavelength,depth,error", W, D, E, separator=",")


def read(tmp_path, content, **options):
    (path := tmp_path / "spectrum.txt").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return read_spectrum(path, **options)


def assert_clean(found):
    np.testing.assert_allclose(
        [found.lower, found.upper, found.depth, found.sigma], [W - 0.01, W + 0.01, D, E], rtol=1e-6
    )


LAYOUTS = {
    "bare": table("", W, D, E),
    "bare with half widths": table("", W, HALF, D, E),
    "bare with widths last": table("", W, D, E, 2 * HALF),
    "bare edges": table("", W - 0.01, W + 0.01, D, E),
    "descending": table("# wl depth err", W[::-1], D[::-1], E[::-1]),
    "shuffled": table("# wl depth err", *np.array([W, D, E])[:, np.random.default_rng(0).permutation(14)]),
    "commas over spaces": table("# Wavelength (um), (Rp/Rs)^2, sigma((Rp/Rs)^2), Bad pixel?", W, D, E, ZERO),
    "spaced names": table("Wavelength (um) Transit Depth (ppm) Depth Error (ppm)", W, D * 1e6, E * 1e6),
    "listed columns": table(
        "# Column 1: depth [%]\n# Column 2: wavelength [nm]\n# Column 3: error [%]", D * 100, W * 1e3, E * 100
    ),
    "title and units row": table(
        "WASP-0 b, 2 visits\n\nWAVE\tDEPTH\tUNC\nnm\tppm\tppm", W * 1e3, D * 1e6, E * 1e6, separator="\t"
    ),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "Windows": ("\ufeff" + CSV + ",,\n\n").replace("\n", "\r\n"),
    "squares written first": table("wave,rp2rs2,err", W, D, E, separator=","),
    "power of ten": table("wave,depth (10^-3),err", W, D * 1e3, E * 1e3, separator=","),
    "e and E": table("Wave Depth e_Depth E_Depth", W, D, 0.5 * E, 1.5 * E),
    "plus-minus sign": table("", W, D, ["±"] * 14, E),
    "two sigma": table("wave depth err_2sigma", W, D, 2 * E),
    "ratio with a depth error": table("wave rprs depth_err_ppm", W, RATIO, E * 1e6),
    "the ratio's error before a depth": table("wave rprs err depth", W, RATIO, RATIO_ERROR, D),
    "grouped digits": table(
        "wl;depth;err", W, [f"{d:,.1f}".replace(",", "\xa0") for d in D * 1e6], E * 1e6, separator=";"
    ).replace(".", ","),
    "trailing separators": CSV.replace("\n", ",\n"),
    "stray byte": b"# caf\xe9\n" + CSV.encode(),
    "gzip": gzip.compress(CSV.encode()),
    "half called width": table("wave bin_width depth err", W, HALF, D, E),
    "full called half": table("wave half_width depth err", W, 2 * HALF, D, E),
    "edges in metres": table(
        "#min_wavelength(m), max_wavelength(m), transit_depth, depth_error",
        (W - 0.01) / 1e6,
        (W + 0.01) / 1e6,
        D,
        E,
    ),
    "angstroms": table("lambda_AA dppm dppm_err", W * 1e4, D * 1e6, E * 1e6),
    "radius ratio": table(
        ",wave,rp/rs,rp/rs_err_low,rp/rs_err_hih,u1,u1_err",
        np.arange(14),
        W,
        RATIO,
        RATIO_ERROR * 0.9,
        RATIO_ERROR * 1.1,
        D,
        E,
        separator=",",
    ),
    "ratio beside depth": table("wave rprs rprs_err depth depth_err", W, RATIO, RATIO_ERROR, D, E),
    "squared ratio": table("wavelength bin_width rp^2_value rp^2_errorneg rp^2_errorpos", W, HALF, D, E, E),
    "negative lower error": table("wl depth err_plus err_minus", W, D, 1.2 * E, -0.8 * E),
    "bounds": table("wl depth depth_lower depth_upper", W, D, D - E, D + E),
    "own error unit": table("wl,depth (%),error (ppm)", W, D * 100, E * 1e6, separator=","),
    "empty eclipse columns": table(
        "wavelength tr_depth tr_depth_err ecl_depth ecl_depth_err", W, D, E, ZERO * np.nan, ZERO * np.nan
    ),
    "model column": table("wavelength depth error model_depth", W, D, E, D + E),
    "directive": table(
        "@DEPTH_UNITS\nppt\n# depth depth_err wl half_width instrument\n@DATA",
        D * 1e3,
        E * 1e3,
        W,
        HALF,
        ["prism"] * 14,
    ),
    "LaTeX": table(
        r"$\lambda$ ($\mu$m) & Depth (ppm) & Error (ppm) \\",
        W,
        D * 1e6,
        [rf"{e * 1e6:.3f} \\" for e in E],
        separator=" & ",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_clean_reading(tmp_path, layout):
    assert_clean(read(tmp_path, LAYOUTS[layout]))


@pytest.mark.filterwarnings("ignore:table contains column")
@pytest.mark.parametrize("kind", ["ascii.ecsv", "ascii.ipac", "ascii.mrt", "fits", "hdf5"])
def test_astropy_formats_carry_their_units(tmp_path, kind):
    options, unit = ({"path": "spectrum"}, u.um) if kind == "hdf5" else ({}, u.nm)
    Table({"WAVELENGTH": (W * u.um).to(unit), "DEPTH": D * 100 * u.percent, "DEPTH_ERR": E * 100}).write(
        tmp_path / "s", format=kind, **options
    )
    assert_clean(read_spectrum(tmp_path / "s"))


def test_containers(tmp_path):
    arrays = {"central_wavelength": W, "bin_half_width": HALF, "transit_depth": D, "transit_depth_error": E}
    with h5py.File(tmp_path / "s.h5", "w") as file, netcdf_file(tmp_path / "s.nc", "w") as classic:
        file.update(arrays | {"time": np.arange(5)})
        file["transit_depth"].attrs["units"] = "(R_jup*R_jup)/(R_sun*R_sun)"
        classic.createDimension("bin", 14)
        for name, values in arrays.items():
            classic.createVariable(name, "d", ("bin",))[:] = values
    assert_clean(read_spectrum(tmp_path / "s.h5"))
    assert_clean(read_spectrum(tmp_path / "s.nc"))


@pytest.mark.parametrize(
    ("content", "option", "value"),
    [
        (table("wave(um) depth err", W / 1e3, D, E), "wavelength_unit", "mm"),
        (table("wave depth err", W * 1e3, D, E), "wavelength_unit", "nm"),
        (table("wave depth err", W, RATIO, RATIO_ERROR), "depth_unit", "radius-ratio"),
        (table("wave depth_ppm err", W, D, E), "depth_unit", "fraction"),
        (table("wave depth err", W, D, E * 1e6), "error_unit", "ppm"),
        (table("wave depth err", W, D * 100, E), "error_unit", "fraction"),
        (table("wl depth_a err_a depth_b err_b", W, D + E, 2 * E, D, E), "reduction", "b"),
        (table("wl depth err pipeline", *np.tile([W, D, E], 2), ["x"] * 14 + ["y"] * 14), "reduction", 2),
        (table("", W, D, E, ZERO, ZERO), "columns", "wavelength,depth,error,-,flag"),
        (table("wl foo bar", W, D, E).replace("bar", "err"), "columns", "wavelength=wl,depth=foo,error=err"),
        (table("wave rprs depth_err", W, RATIO, E), "error_unit", "fraction"),
        (
            table("wl rprs_1 rprs_1_err rprs_2 rprs_2_err", W, RATIO * 1.01, E, RATIO, RATIO_ERROR),
            "reduction",
            2,
        ),
        (
            table("wave_one depth_one err_one wave_two depth_two err_two", W + 1e-3, D + E, E, W, D, E),
            "reduction",
            "two",
        ),
        (table("# first\nwl depth err", W, D + E, E) + table("# second", W, D, E), "reduction", 2),
        (table("wl depth err mask", W, D, E, ZERO + 1), "flags", "keep-nonzero"),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(tmp_path, content, option, value):
    with pytest.raises(InputError, match=f"`{option}="):
        read(tmp_path, content)
    assert_clean(read(tmp_path, content, **{option: value}))


def test_the_exoplanet_archive_s_small_depths_are_percent_and_a_removed_mean_is_kept(tmp_path):
    found = read(
        tmp_path,
        table("CENTRALWAVELNG,PL_TRANDEP,PL_TRANDEPERR1,PL_TRANDEPERR2", W, D, E * 9, -E * 9, separator=","),
    )
    np.testing.assert_allclose([found.depth, found.sigma], [D / 100, E * 0.09])
    np.testing.assert_allclose(
        read(tmp_path, table("wl depth_ppm err", W, (D - 0.021) * 1e6, E * 1e6)).depth, D - 0.021, atol=1e-12
    )


def test_widths_of_bins_that_do_not_touch_need_a_word(tmp_path):
    content = table("wl width depth err", W, HALF / 4, D, E)
    with pytest.raises(InputError, match="width='full'"):
        read(tmp_path, content)
    np.testing.assert_allclose(read(tmp_path, content, width="half").upper, W + 0.0025)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table("wavelength fp_value fp_errorneg fp_errorpos", W, D, E, E), "eclipse"),
        (table("# Secondary eclipse\nwavelength depth error", W, D, E), "eclipse"),
        (table("wavenumber depth error", 1e4 / W, D, E), "convert them to wavelengths"),
        (table("log_wavelength depth error", np.log10(W), D, E), "convert them to wavelengths"),
        (table("wave,Rp [Rjup],err", W, RATIO, E, separator=","), "convert it to a depth"),
        (table("wave,depth x 10^4,err", W, D * 1e4, E * 1e4, separator=","), "convert it to a depth"),
        (table("wave,depth_x1000,err_x1000", W, D * 1e3, E * 1e3, separator=","), "convert it to a depth"),
        (table("wave depth rel_err", W, D, E / D), "unit of 'rel_err' is not clear"),
        (
            table("# wave depth_ppm err", W, D * 1e6, E * 1e6)
            + table("# wave depth(%) err", W + 1, D * 100, E * 100),
            "second, different header",
        ),
        (table("wavelength depth", W, D), "no error column"),
        (CSV.replace("3.04,", "3.04x,"), "line 4, column 'wavelength': '3.04x' is not a number"),
        (CSV.replace("3,", "3x,", 1), "line 2"),
        (CSV.replace("3,", "about 3,", 1), "line 2"),
        (CSV.replace("3,", "blue,", 1), "has text where"),
        (CSV.replace("3,", "#DIV/0!,", 1), "line 2"),
        (
            table(
                "wl;depth;err",
                [f"{w:.2f}".replace(".", ",") for w in W],
                ["21.012"] * 14,
                ["90"] * 14,
                separator=";",
            ),
            "thousands point",
        ),
        (CSV.replace("3.04,", ""), "line 4 has 2 columns"),
        (CSV + CSV.splitlines()[3], "repeats the wavelength"),
        (
            table("wl;depth;err", W, [f"{d:,.0f}" for d in D * 1e6], np.round(E * 1e6), separator=";"),
            "thousands comma",
        ),
        (CSV.encode("utf-16"), "UTF-8"),
        ("", "no table"),
        (b"\x89HDF\r\n\x1a\n" + bytes(50), "HDF5"),
    ],
)
def test_refusals_name_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_no_inferred_bin_spans_a_gap_or_a_dropped_row(tmp_path):
    centres = W + 0.3 * (W > 3.13)
    depth = np.where(W == W[9], np.nan, D)
    found = read(tmp_path, table("wl depth err quality", centres, depth, E, 1.0 * (W == W[2])))
    keep = ~np.isin(W, W[[2, 9]])
    np.testing.assert_allclose([found.lower, found.upper], [centres[keep] - 0.01, centres[keep] + 0.01])
    assert "2 rows dropped (1 flagged, 1 without a value)" in found.reading.summary


@pytest.mark.parametrize("marked", [True, False])
def test_overlapping_orders_keep_their_own_bins(tmp_path, marked):
    columns = [np.r_[W, W + 0.105], np.tile(D, 2), np.tile(E, 2), np.repeat([1, 2], 14)]
    found = read(tmp_path, table("wl depth err" + " order" * marked, *columns[: 3 + marked]))
    np.testing.assert_allclose(found.upper - found.lower, 0.02)
    assert np.all(np.diff(found.wavelength) > 0)
    assert len(set(found.segment)) == 2


def test_a_covariance_follows_its_rows(tmp_path):
    matrix = np.outer(E, E) * 0.5 ** np.abs(np.subtract.outer(np.arange(14), np.arange(14)))
    np.savetxt(tmp_path / "cov.txt", matrix[::-1, ::-1] * 1e12)
    found = read(
        tmp_path,
        table("wl depth err flag", W[::-1], D[::-1], E[::-1], np.eye(14)[0]),
        covariance=tmp_path / "cov.txt",
    )
    np.testing.assert_allclose(found.between(3.01, None).covariance, matrix[1:-1, 1:-1])


def test_spectra_from_quantities_ranges_and_masks():
    given = QTable(
        {
            "lower": (W - 0.01) * 1e3 * u.nm,
            "upper": (W + 0.01) * u.um,
            "depth": D * 100 * u.percent,
            "sigma": E,
        }
    )[::-1]
    assert_clean(found := Spectrum(**{name: given[name] for name in given.colnames}))
    np.testing.assert_allclose(found.between(3.01, 3070 * u.nm).wavelength, W[1:4])
    np.testing.assert_allclose(found.mask(3.015, None).wavelength, W[:1])
    for change, message in (
        ({"depth": D * 1e6}, "ppm"),
        ({"sigma": -E}, "positive"),
        ({"lower": W * u.K}, "micron"),
        ({"depth": D[1:]}, "shape"),
    ):
        with pytest.raises(InputError, match=message):
            found.replace(**change)
    with pytest.raises(InputError, match="no bin is left"):
        found.between(9, None)


SETTLED_BY = {
    "Visit1": {"wavelength_unit": "mm"},
    "nirspec_transmission": {"depth_unit": "percent"},
    "miri": {"reduction": "leaf 3"},
}


def test_published_spectra(reference_data):
    folder = reference_data / "published/spectra"
    for row in csv.DictReader(
        (folder / "expected.tsv").read_text(encoding="utf-8").splitlines(), delimiter="\t"
    ):
        options = next((value for start, value in SETTLED_BY.items() if row["file"].startswith(start)), {})
        if options or not row["valid_rows"]:
            with pytest.raises(InputError, match=next(iter(options), "eclipse")):
                read_spectrum(folder / row["file"])
        if row["valid_rows"]:
            s = read_spectrum(folder / row["file"], **options)
            found = [
                len(s),
                s.wavelength[0],
                s.upper[0] - s.lower[0],
                s.depth[0],
                s.sigma[0],
                np.median(s.depth),
                s.wavelength[-1],
            ]
            for value, expected in zip(found, list(row.values())[1:8], strict=True):
                assert not expected or value == pytest.approx(float(expected), rel=1e-5), row["file"]


def test_published_instrument_and_stellar_tables(reference_data, tmp_path):
    power = read(
        tmp_path, CSV, resolving_power=reference_data / "published/jwst_nirspec_prism_disp.fits"
    ).resolving_power
    assert (power[0][0], power[1][0]) == pytest.approx((0.5, 90.97187))
    star = tierra.read_star(reference_data / "published/bt_settl_r200.csv", photosphere=5300)
    assert (star.temperatures[0], star.temperatures[-1], star.flux[1, 0]) == (2400, 7000, 14.9513)
