"""The rows of cases/users/expected.tsv and their relatives. Two are in fitting/test_quoted_figures.py."""

from pathlib import Path

import numpy as np
import pytest

import tierra
from helpers import covers
from tierra import InputError, read_grid, read_spectrum
from tierra.fitting.inputs.segments import segment_labels
from tierra.report import fit_words

CASES = Path(__file__).parent / "cases/users"
MICRONS = np.round(3 + 0.02 * np.arange(14), 2)
DEPTH = 0.021 + 2e-4 * np.sin(7 * MICRONS)
ERROR = np.full(14, 6e-5)
QUICK = {"self_test": False, "effective_samples": 200}


def written(tmp_path, header, *columns, separator=" "):
    np.savetxt(
        path := tmp_path / "spectrum.txt",
        np.transpose(columns),
        "%.8g",
        separator,
        header=header,
        comments="",
    )
    return path


def segment_sizes(spectrum):
    labels = segment_labels([spectrum], gaps=True, splits=[]).tolist()
    return [labels.count(label) for label in dict.fromkeys(labels)]


@pytest.mark.parametrize(
    ("name", "sizes", "depth", "error"),
    [
        ("archive_with_transit_times.tbl", [20], 0.01228, 59e-6),
        ("suffix_e.txt", [20], 0.01228, 59e-6),
        ("header_with_mixed_spacing.txt", [8, 12], 0.01228, 59e-6),
        ("model_band_beside_errors.csv", [50], 0.02041, 60e-6),
        ("narrow_detector_gap.csv", [15, 20], 0.02120, 60e-6),
    ],
)
def test_files_that_are_read(name, sizes, depth, error):
    spectrum = read_spectrum(CASES / name)
    assert segment_sizes(spectrum) == sizes
    assert np.median(spectrum.depth) == pytest.approx(depth, rel=1e-3)
    assert np.median(spectrum.sigma) == pytest.approx(error, rel=0.02)


def test_the_suffix_e_gives_half_widths():
    spectrum = read_spectrum(CASES / "suffix_e.txt")
    np.testing.assert_allclose(spectrum.upper - spectrum.wavelength, 0.05)
    assert "'wvl_e'" in spectrum.reading.summary.partition("ignored")[0]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("two_limbs_no_errors.txt", "'wavelength', 'evening', 'morning'.* error column"),
        ("error_at_95_percent.csv", "'err_95' is not clear"),
        ("fractional_error.csv", "'frac_err' is not clear"),
        ("square_root_of_depth.csv", "convert it to a depth"),
        ("rows_that_name_a_filter.dat", "line 7 .*tess.dat.*line 14 .*irac1.dat"),
        ("photometry_without_widths.csv", "3.56, 4.5 micron.* add a width column"),
        ("collapsed_error.csv", "data row 41 has a depth of 0 and an error of 1e-09"),
    ],
)
def test_files_that_are_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        read_spectrum(CASES / name)


@pytest.mark.parametrize(
    "names",
    [
        "depth err_fwhm",
        "depth err_80",
        "depth error_99%",
        "depth err_rel",
        "depth err_frac",
        "depth percent_error",
        "depth err_squared",
        "depth sigma2",
        "depth stat_err",
        "half_depth error",
        "transit_mid error",
        "depth depth_error_x2",
        "depth_residual2 error",
        "excess_depth error",
        "norm_depth norm_depth_err",
        "root_depth root_err",
    ],
)
def test_a_word_that_could_matter_is_asked_about(tmp_path, names):
    path = written(tmp_path, f"wave {names}", MICRONS, DEPTH, ERROR)
    with pytest.raises(InputError, match=r"`(columns|error_unit|depth_unit)="):
        read_spectrum(path)
    answers = {"columns": "wavelength,depth,error", "depth_unit": "fraction", "error_unit": "fraction"}
    np.testing.assert_allclose(read_spectrum(path, **answers).sigma, ERROR)


@pytest.mark.parametrize(
    "names",
    [
        "depth_eureka error",
        "depth_R100 err",
        "median_depth err_1sigma",
        "depth_mine err_mine",
        "depth err_68",
        "depth_frac err_frac",
    ],
)
def test_a_word_that_only_names_the_reduction_is_not(tmp_path, names):
    np.testing.assert_allclose(
        read_spectrum(written(tmp_path, f"wave {names}", MICRONS, DEPTH, ERROR)).sigma, ERROR
    )


@pytest.mark.parametrize(("factor", "agrees"), [(1.05, True), (2, False)])
def test_two_errors_must_agree(tmp_path, factor, agrees):
    path = written(tmp_path, "wave depth err err_low err_high", MICRONS, DEPTH, factor * ERROR, ERROR, ERROR)
    if agrees:
        np.testing.assert_allclose(read_spectrum(path).sigma, ERROR)
    else:
        with pytest.raises(InputError, match="several error columns"):
            read_spectrum(path)


@pytest.mark.parametrize(
    "header",
    [
        "# lam east west",
        "alpha beta gamma",
        "# wave depth residual",
        "wave,depth,model",
        "# wave width depth err",
    ],
)
def test_a_header_that_is_not_understood_is_not_thrown_away(tmp_path, header):
    with pytest.raises(InputError, match="`columns="):
        read_spectrum(written(tmp_path, header, MICRONS, DEPTH, ERROR))


@pytest.mark.parametrize(
    "title", ["# WASP-39 b spectrum", "# Reduced last week.", "# um frac frac", "Transmission spectrum"]
)
def test_a_title_is_no_header(tmp_path, title):
    np.testing.assert_allclose(read_spectrum(written(tmp_path, title, MICRONS, DEPTH, ERROR)).sigma, ERROR)


def test_a_point_before_the_spectrum_is_isolated_and_one_between_missing_rows_is_not(tmp_path):
    with pytest.raises(InputError, match=r"points at 0\.8 micron"):
        read_spectrum(written(tmp_path, "wave depth err", np.r_[0.8, MICRONS[1:]], DEPTH, ERROR))
    rows = np.delete([MICRONS, DEPTH, ERROR], [6, 8], axis=1)
    spectrum = read_spectrum(written(tmp_path, "wave depth err", *rows))
    np.testing.assert_allclose(spectrum.upper - spectrum.lower, 0.02)


def test_photometry_with_its_widths_covers(grid):
    assert covers(tierra.fit(grid, read_spectrum(CASES / "photometry_with_widths.csv"), **QUICK), 1.0)


@pytest.mark.parametrize(
    ("middle", "sizes"), [(1.33, [10, 10]), (2.23, [10, 10]), (3.77, [10, 10]), (4.5, [20])]
)
def test_a_narrow_gap_counts_where_nirspec_s_detectors_meet(middle, sizes):
    lower = middle * np.r_[np.arange(-10, 0) * 0.01 + 0.993, np.arange(10) * 0.01 + 1.007]
    assert segment_sizes(tierra.Spectrum(lower, lower + 0.01 * middle, np.full(20, 0.02), 1e-4)) == sizes


@pytest.mark.parametrize("is_sorted", [False, True])
def test_overlapping_filters_are_two_segments(tmp_path, is_sorted):
    centres = np.r_[np.arange(2.45, 4.0, 0.03), np.arange(3.885, 5, 0.03)]
    order = np.argsort(centres) if is_sorted else slice(None)
    depths = np.where(np.arange(centres.size) < 52, 0.02, 0.021)
    columns = (centres[order], 0 * centres + 0.03, depths[order], 0 * centres + 1e-4)
    spectrum = read_spectrum(written(tmp_path, "wave width depth err", *columns))
    assert segment_sizes(spectrum) == [52, 38]
    assert len(set(zip(spectrum.segment, spectrum.depth, strict=True))) == 2


def test_bins_that_all_overlap_are_one_segment(tmp_path):
    path = written(tmp_path, "wave_low wave_high depth err", MICRONS - 0.02, MICRONS + 0.02, DEPTH, ERROR)
    assert segment_sizes(read_spectrum(path)) == [14]


def test_any_space_in_an_instrument_s_name_is_the_same(tmp_path):
    names = ["NIRSpec G395H", "NIRSpec\xa0G395H", "nirspec  G395H", "MIRI"]
    rows = [f"{micron},0.02,1e-4,{names[at // 4]}" for at, micron in enumerate(MICRONS)]
    (path := tmp_path / "spectrum.csv").write_text("\n".join(["wave,depth,err,instrument", *rows]), "utf-8")
    assert segment_sizes(read_spectrum(path)) == [12, 2]


@pytest.mark.parametrize(("depth", "sigma"), [(0, 6e-5), (0.021, 1e-9), (0.5, 6e-5)])
def test_an_impossible_bin_is_named_in_a_spectrum_from_python_too(grid, spectrum, depth, sigma):
    is_odd = np.arange(len(spectrum)) == 40
    odd = spectrum.replace(
        depth=np.where(is_odd, depth, spectrum.depth), sigma=np.where(is_odd, sigma, spectrum.sigma)
    )
    with pytest.raises(InputError, match=f"the bin at {spectrum.wavelength[40]:.4g} micron has a depth"):
        tierra.fit(grid, odd)


def test_a_model_s_row_that_begins_with_a_spreadsheet_s_error_is_not_skipped(tmp_path):
    for z in range(4):
        rows = [f"{'#DIV/0!' if (z, at) == (1, 12) else micron},0.02" for at, micron in enumerate(MICRONS)]
        (tmp_path / f"m_{z - 1}.csv").write_text("\n".join(["wavelength,depth", *rows]))
    with pytest.warns(tierra.Notice, match="#DIV/0!"):
        assert list(read_grid(tmp_path, pattern="m_{log_metallicity}.csv").holes) == ["m_0.csv"]


@pytest.mark.parametrize("cell", ["(0.5)", "", "n/a", "#DIV/0!"])
def test_a_damaged_first_row_of_parameters_is_no_title(tmp_path, cell):
    for z in range(4):
        np.savetxt(tmp_path / f"m{z}.txt", np.transpose([MICRONS, DEPTH]))
    (tmp_path / "models.csv").write_text(f"file,log_metallicity\nm0.txt,{cell}\nm1.txt,0\nm2.txt,1\nm3.txt,2")
    with pytest.raises(InputError, match="m0.txt.* names a model"):
        read_grid(tmp_path)


def test_a_star_s_wrong_column_is_named():
    with pytest.raises(InputError, match="does not rise from 5200 to 5400 K"):
        tierra.read_star(CASES / "star_with_a_wrong_column.csv", photosphere=5400)


def test_the_advice_on_a_star_s_or_a_throughput_s_unit_works(tmp_path):
    with pytest.raises(InputError, match="the header wavelength_nm or the header wavelength_angstrom"):
        tierra.read_star(CASES / "star_in_angstrom.csv", photosphere=5400)
    text = (CASES / "star_in_angstrom.csv").read_text().replace("wavelength", "wavelength_angstrom")
    (path := tmp_path / "star.csv").write_text(text)
    assert tierra.read_star(path, photosphere=5400).wavelength[0] == pytest.approx(0.55)
    (path := tmp_path / "throughput.csv").write_text("wavelength,throughput\n20000,1\n30000,1\n55000,1")
    with pytest.raises(InputError, match="throughput.csv.* the header wavelength_angstrom"):
        read_spectrum(CASES / "suffix_e.txt", throughput=path)


def test_half_a_depth_is_called_one_limb_s_and_depths_above_their_least_are_fitted(grid):
    half = read_spectrum(CASES / "one_limb_half_depth.csv")
    found = tierra.fit(grid, half, **QUICK)
    assert "depth_level_far_from_grid" in found.reasons
    assert any("half that of the grid, as one limb's is" in remark for remark in fit_words.remarks(found))
    relative = half.replace(depth=2 * (half.depth - half.depth.min()), sigma=2 * half.sigma)
    assert tierra.fit(grid, relative, **QUICK).reasons == []


def test_errors_that_are_too_large_get_a_caution(grid):
    found = tierra.fit(grid, read_spectrum(CASES / "errors_too_large.csv"), **QUICK)
    assert any("times the scatter" in caution for caution in fit_words.cautions(found))
