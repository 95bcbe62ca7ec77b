"""The rows of cases/expected.tsv, and relatives of each kind."""

import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import tierra
from tierra import InputError, read_grid, read_spectrum

CASES = Path(__file__).parent / "cases"
SPECTRA = CASES / "spectra"
GRIDS = CASES / "grids"
BY_METALLICITY = "m_{log_metallicity}.txt"


def from_text(tmp_path, header, row, **options):
    rows = [row.format(w=f"{3 + 0.1 * at:.1f}", at=at, half=at // 4) for at in range(8)]
    (path := tmp_path / "spectrum.txt").write_text("\n".join([header, *rows]))
    return read_spectrum(path, **options)


def segment_sizes(spectrum):
    return sorted(np.unique(spectrum.segment, return_counts=True)[1])


@pytest.mark.parametrize(
    ("name", "sizes", "expected"),
    [
        ("eureka_second_planet.txt", [40], {"depth": 0.0210}),
        ("eureka_second_limb.txt", [40], {"depth": 0.000900}),
        ("lower_error_of_minus_99.csv", [12], {}),
        ("offset_group.txt", [5, 7], {}),
        ("response_column.txt", [14], {}),
        ("pandexo.txt", [40], {}),
        ("tiberius_limb_darkening.txt", [40], {"depth": 0.0210, "sigma": 8.4e-5}),
        ("tiberius_for_platon.txt", [40], {"depth": 0.0210, "start": 2.9, "end": 5.1}),
        ("header_shorter_than_rows.txt", [12], {"start": 1.075, "first_end": 1.125, "sigma": 8e-5}),
        ("spaces_in_label_with_header.csv", [3, 9], {}),
        ("plus_minus_cells.csv", [12], {"depth": 0.0209315}),
        ("deluxetable.tex", [12], {"start": 1.075, "first_end": 1.125, "sigma": 8e-5}),
    ],
)
def test_spectra(name, sizes, expected):
    spectrum = read_spectrum(SPECTRA / name)
    found = {
        "depth": np.median(spectrum.depth),
        "sigma": np.median(spectrum.sigma),
        "start": spectrum.lower[0],
        "first_end": spectrum.upper[0],
        "end": spectrum.upper[-1],
    }
    assert segment_sizes(spectrum) == sizes
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=0.006)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("exotedrf_eclipse.csv", {}, "eclipse"),
        ("detector_on_first_row.csv", {}, "line 3, column 'detector'.*empty"),
        ("red_to_blue.txt", {"covariance": SPECTRA / "red_to_blue_covariance.txt"}, "diagonal.*other way"),
    ],
)
def test_refused_spectra(name, options, cause):
    with pytest.raises(InputError, match=cause):
        read_spectrum(SPECTRA / name, **options)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("pandexo.txt", ["depth 'spectrum_w_rand'", "error 'error_w_floor'"]),
        ("response_column.txt", ["ignored 'response_mode'"]),
        ("offset_group.txt", ["segments by 'offset_group'"]),
    ],
)
def test_the_summary_names_what_was_used_and_ignored(command, name, words):
    printed = command("inspect", SPECTRA / name)[1]
    assert [word for word in words if word not in printed] == []


@pytest.mark.parametrize(
    ("stem", "value"),
    [("rprs_pl1^2", 0.0225), ("rp_ch1^2", 0.0225), ("rp_pl1_ch2", 0.15), ("rprs2", 0.15), ("rp2^2", 0.0225)],
)
def test_only_a_power_squares_in_eureka(tmp_path, stem, value):
    header = f"wavelength bin_width {stem}_value {stem}_errorneg {stem}_errorpos"
    assert from_text(tmp_path, header, f"{{w}} 0.05 {value} 1e-4 1e-4").depth == pytest.approx(0.0225)


def test_an_unsure_name_is_refused_with_the_option(tmp_path):
    with pytest.raises(InputError, match="columns"):
        from_text(tmp_path, "wavelength d err", "{w} 0.02 1e-4")


@pytest.mark.parametrize("name", ["NRS", "chip", "filter"])
def test_columns_that_mark_segments(tmp_path, name):
    assert segment_sizes(from_text(tmp_path, f"wave depth error {name}", "{w} 0.02 1e-4 {half}")) == [4, 4]


@pytest.mark.parametrize("sign", ["±", " +- ", "+/-", r" \pm "])
@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_a_value_with_its_error(tmp_path, sign, separator):
    spectrum = from_text(tmp_path, f"wavelength{separator}depth_ppm", f"{{w}}{separator}21000{sign}80")
    assert spectrum.depth == pytest.approx(0.021)
    assert spectrum.sigma == pytest.approx(8e-5)


def test_a_latex_tabular_with_ranges_and_two_sided_errors(tmp_path):
    header = "\\begin{tabular}{cc}\n\\hline\n$\\lambda$ ($\\mu$m) & Transit depth (\\%) \\\\\n\\hline"
    spectrum = from_text(tmp_path, header, "{w}--{w}9 & $2.100^{{+0.010}}_{{-0.006}}$ \\\\")
    assert spectrum.upper[0] == pytest.approx(3.09)
    assert spectrum.depth == pytest.approx(0.021)
    assert spectrum.sigma == pytest.approx(8e-5)


def test_a_covariance_is_checked_in_every_bin(tmp_path):
    def with_covariance(matrix):
        return from_text(tmp_path, "wavelength rprs rprs_err", "{w} 0.15 1e-3", covariance=matrix)

    in_radius_ratio = 1e-6 * np.eye(8)
    assert np.diag(with_covariance(in_radius_ratio).covariance) == pytest.approx((2 * 0.15 * 1e-3) ** 2)
    in_radius_ratio[5, 5] *= 4
    with pytest.raises(InputError, match="2 times the error in row 6"):
        with_covariance(in_radius_ratio)
    in_radius_ratio[2, 3] = np.nan
    with pytest.raises(InputError, match=r"row 3 .* NaN"):
        with_covariance(in_radius_ratio)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("radius_km_models", {"pattern": "m_{tint}.dat"}, "is a radius"),
        ("fits_models", {"pattern": "m_T{t}.fits"}, "FITS images .* not read"),
        ("picaso_relative_cto", {}, "0.458.*0.549"),
    ],
)
def test_refused_grids(name, options, cause):
    with pytest.raises(InputError, match=cause):
        read_grid(GRIDS / name, **options)


@pytest.mark.parametrize(
    ("name", "options", "count", "metallicities"),
    [
        ("picaso_subsolar", {}, 6, [-0.5, 0, 1]),
        ("picaso_concatenated.nc", {}, 3, [0, 1, 2]),
        ("taurex", {"pattern": "m_{log_metallicity}.dat"}, 3, [0, 1, 2]),
    ],
)
def test_grids(name, options, count, metallicities):
    grid = read_grid(GRIDS / name, **options)
    assert len(grid) == count
    assert np.unique(grid.parameters["log_metallicity"]) == pytest.approx(metallicities)
    assert np.median(grid.model(0)[1]) == pytest.approx(0.021, abs=1e-3)


def test_a_cube_that_is_open_elsewhere():
    with h5py.File(GRIDS / "picaso_concatenated.nc"):
        assert len(read_grid(GRIDS / "picaso_concatenated.nc")) == 3


def test_the_user_settles_picasos_ratio():
    for given, factor in (("absolute", 1), (0.549, 0.549), ("solar", 0.458)):
        ratios = read_grid(GRIDS / "picaso_relative_cto", carbon_to_oxygen=given).parameters[
            "carbon_to_oxygen"
        ]
        assert np.unique(ratios) == pytest.approx(factor * np.array([0.5, 1, 1.5]))


@pytest.mark.parametrize(
    ("name", "options", "count", "named"),
    [
        ("one_nan_model", {"pattern": BY_METALLICITY}, 3, r"m_\+2.txt has no finite"),
        ("picaso_unconverged", {}, 5, "mh1.0_cto0.5.nc did not converge"),
    ],
)
def test_a_bad_model_is_a_named_hole(name, options, count, named):
    with pytest.warns(UserWarning, match=named):
        assert len(read_grid(GRIDS / name, **options)) == count


def test_a_truncated_model_is_a_named_hole(tmp_path):
    folder = shutil.copytree(GRIDS / "taurex", tmp_path / "models")
    (folder / "m_3.0.dat").write_text("\n".join((folder / "m_2.0.dat").read_text().splitlines()[:200]))
    with pytest.warns(UserWarning, match=r"m_3.0.dat is truncated"):
        assert len(read_grid(folder, pattern="m_{log_metallicity}.dat")) == 3


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_a_linked_subfolder_is_part_of_the_grid(tmp_path):
    folder = shutil.copytree(GRIDS / "taurex", tmp_path / "models")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (folder / "m_2.0.dat").rename(elsewhere / "m_2.0.dat")
    (folder / "more").symlink_to(elsewhere)
    (elsewhere / "loop").symlink_to(folder)
    assert len(read_grid(folder, pattern="m_{log_metallicity}.dat")) == 3


def fit_case(name, **options):
    grid = read_grid(GRIDS / name / "models", pattern=BY_METALLICITY)
    return tierra.fit(grid, read_spectrum(GRIDS / name / "spectrum.txt"), **options)


def test_models_on_the_bins_are_used_as_they_are():
    found = fit_case("prebinned", model_error=0, feature_scale=False, cloud=False)
    assert found.is_prebinned
    assert len(found.model.data) == 20
    assert found.estimate == pytest.approx(0.5, abs=0.1)
    assert found.smooth_model[1].max() == pytest.approx(found.best_model.max(), abs=2e-6)


def test_models_that_are_short_by_rounding():
    """Its data are the model at the bins' centres, not its means, so only a wide interval covers."""
    found = fit_case("short_by_rounding")
    assert len(found.model.data) == 9
    assert found.lower <= 0.5 <= found.upper


def test_segments_of_like_names_stay_apart(grid, spectrum):
    pieces = [spectrum.between(2.3, 3.2), spectrum.between(3.2, 4.1), spectrum.between(4.1, 5.2)]
    named = [piece.replace(name=name) for piece, name in zip(pieces, ("a", "a", "a 2"), strict=True)]
    assert len(set(tierra.fit(grid, named, self_test=False).model.data.segments)) == 3


def test_instruments_in_one_file_are_dropped_in_turn(grid, spectrum):
    labelled = spectrum.replace(segment=np.where(spectrum.wavelength < 3.6, "NIRCam", "NIRSpec"))
    assert len(tierra.fit(grid, labelled, self_test=False).without) == 2


def test_a_stellar_table_with_an_index_and_trailing_commas(tmp_path):
    rows = [f"{at},{1 + at},{10 - at},{20 - at}," for at in range(6)]
    (path := tmp_path / "star.csv").write_text("\n".join([",wavelength,4000,6000,", *rows]))
    star = tierra.read_star(path, photosphere=5000)
    assert list(star.temperatures) == [4000, 6000]
    assert list(star.wavelength) == [1, 2, 3, 4, 5, 6]
    path.write_text(path.read_text().replace("4000", ""))
    with pytest.raises(InputError, match="names each flux column"):
        tierra.read_star(path, photosphere=5000)


def test_a_damaged_first_row_of_two_cells_is_no_note(tmp_path):
    def with_first(cell):
        return from_text(tmp_path, f"wavelength,depth_ppm\n{cell},21000±80", "{w},21000±80")

    assert with_first("n/a").reading.rows_dropped == 1
    with pytest.raises(InputError, match="line 2.*not a number"):
        with_first("about 2.9")
