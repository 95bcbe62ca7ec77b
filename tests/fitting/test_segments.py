"""Gaps, splits, ties, and the offsets that follow."""

import numpy as np
import pytest

import tierra
from helpers import BARE, LOWER, binned, observe, toy_depth, toy_grid
from tierra import InputError

STEP = 3e-4


def stepped(*wavelengths, **options):
    """A spectrum that is deeper by `STEP` beyond each wavelength."""
    data = observe(toy_depth(0.5, 1), 1e-5, **options)
    return data.replace(depth=data.depth + STEP * np.searchsorted(wavelengths, data.wavelength))


def with_a_gap(data):
    kept = data.mask(3.7, 3.85)
    return tierra.Spectrum(kept.lower, kept.upper, kept.depth, kept.sigma)


def test_each_side_of_a_gap_has_its_own_offset():
    found = tierra.fit(toy_grid(), with_a_gap(stepped(3.8)), **BARE | {"gap_offsets": True})
    assert found.estimate == pytest.approx(0.5, abs=0.06)
    assert found.offsets["spectrum part 2"].estimate == pytest.approx(300, abs=15)
    assert tierra.fit(toy_grid(), with_a_gap(stepped(3.8)), **BARE).estimate > 1


def test_a_mask_makes_no_gap():
    assert tierra.fit(toy_grid(), stepped().mask(3.7, 3.85), **BARE | {"gap_offsets": True}).offsets == {}


def test_the_published_g395h_file_is_split_at_its_detectors(reference_data):
    [path] = (reference_data / "published/spectra").glob("*G395H*weighted*")
    assert tierra.read_spectrum(path).gaps == pytest.approx([3.77], abs=0.02)


def test_an_offset_s_error_is_that_of_least_squares():
    data = stepped(4.0)
    found = tierra.fit(toy_grid(), data, **BARE, split=[4.0]).offsets["spectrum part 2"]
    base = binned(toy_depth(0, 0))
    slopes = [binned(toy_depth(1, 0)) - base, binned(toy_depth(0, 1)) - base]
    design = np.array([data.wavelength > 4, np.ones(40), *slopes])
    spread = np.linalg.inv(design @ design.T)
    assert found.estimate == pytest.approx((spread @ design @ (data.depth - base))[0] * 1e6, abs=0.5)
    assert found.error == pytest.approx(10 * np.sqrt(spread[0, 0]), rel=0.05)


def test_tied_segments_are_one():
    data = stepped()
    tied = tierra.fit(toy_grid(), data.replace(segment=np.where(LOWER > 4, "b", "a")), **BARE, tie=["a", "b"])
    assert tied.log_evidence == pytest.approx(tierra.fit(toy_grid(), data, **BARE).log_evidence, abs=0.02)
    assert tied.offsets["b"].estimate == 0


def test_a_prior_on_an_offset_is_combined_with_the_data():
    options = BARE | {"split": [4.0]}
    free = tierra.fit(toy_grid(), stepped(4.0), **options).offsets["spectrum part 2"]
    prior = tierra.Normal(free.estimate - 10, free.error)
    found = tierra.fit(toy_grid(), stepped(4.0), **options, priors={"offset[2]": prior})
    assert found.offsets["spectrum part 2"].estimate == pytest.approx(free.estimate - 5, abs=0.5)
    assert found.offsets["spectrum part 2"].error == pytest.approx(free.error / np.sqrt(2), rel=0.1)


def test_the_instruments_of_one_file_are_each_dropped():
    found = tierra.fit(toy_grid(), stepped(segment=np.where(LOWER > 4.2, "red", "blue")), **BARE)
    assert list(found.without) == ["blue", "red"]


def test_segments_whose_names_would_collide_stay_apart():
    data = stepped()
    parts = [data.between(*span) for span in ((2, 3.5), (3.5, 4.5), (4.5, 6))]
    named = [part.replace(name=name) for part, name in zip(parts, ("a", "a", "a 2"), strict=True)]
    assert len(tierra.fit(toy_grid(), named, **BARE).offsets) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": [3800]}, "outside the data"),
        ({"tie": [["1", "7"]]}, "does not single out a segment"),
        ({"tie": [["1"]]}, "two or more"),
        ({"priors": {"offset": 0}}, "must name its segment"),
        ({"priors": {"offset[1]": 0}}, "measured from the first"),
    ],
)
def test_bad_segments(options, message):
    with pytest.raises(InputError, match=message):
        tierra.fit(toy_grid(), stepped(), **BARE | {"split": [4.0]} | options)
