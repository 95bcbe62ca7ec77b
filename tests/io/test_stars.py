"""A star's spectra, in each library's layout. The flux is a black body's, so every ratio is known."""

import gzip
import lzma

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

import tierra
from helpers import planck
from tierra import InputError
from tierra.io.stars.reader import star_hash

MICRONS = np.geomspace(0.2, 6, 3000)
KELVINS = (2300, 2800, 3300, 3900, 4100, 5000)


def goettingen(folder, kelvin, gravity=5.0):
    fits.writeto(folder.parent / "WAVE_PHOENIX-ACES-AGSS-COND-2011.fits", 1e4 * MICRONS, overwrite=True)
    name = f"lte{kelvin:05d}-{gravity:.2f}-0.0.PHOENIX-ACES-AGSS-COND-2011-HiRes.fits"
    fits.writeto(folder / name, (gravity * planck(kelvin, MICRONS)).astype(np.float32))


def lyon_fits(folder, kelvin):
    table = Table({"Wavelength": MICRONS, "Flux": planck(kelvin, MICRONS)})
    table.write(folder / f"lte{kelvin / 100:05.1f}-5.0-0.0a+0.0.BT-Settl.spec.fits.gz")


def lyon_text(folder, kelvin):
    """Unsorted, in logarithms, with Fortran's exponents, and with nothing before a minus sign."""
    rows = [
        f"{1e4 * micron:13.3f}{np.log10(planck(kelvin, micron)):12.5E} 0.5E+01" for micron in MICRONS[::-1]
    ]
    path = folder / f"lte{kelvin // 100:03d}-5.0-0.0a+0.0.BT-Settl.spec.7.xz"
    path.write_bytes(lzma.compress("\n".join(rows).replace("E", "D").encode()))


def svo(folder, kelvin):
    path = folder / f"lte{kelvin / 100:05.1f}-5.0-0.0a+0.0.BT-Settl.spec.7.dat.txt"
    np.savetxt(
        path, np.transpose([1e4 * MICRONS, planck(kelvin, MICRONS)]), header=f"teff = {kelvin} K\n5.0 1"
    )


def stsci(folder, kelvin):
    table = Table({"WAVELENGTH": 1e4 * MICRONS, "g00": 0 * MICRONS, "g50": planck(kelvin, MICRONS)})
    table.write(folder / f"phoenixm00_{kelvin}.fits")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "Z-0.0").mkdir()
    return tmp_path / "Z-0.0"


@pytest.mark.parametrize("write", [goettingen, lyon_fits, lyon_text, svo, stsci])
def test_a_folder_is_read_as_far_as_spots_and_faculae_reach(write, folder):
    for kelvin in KELVINS:
        write(folder, kelvin)
    (folder / "README").write_text("notes")
    star = tierra.read_star(folder, photosphere=3300)
    assert star.temperatures.tolist() == list(KELVINS[:-1])
    assert star.wavelength[[0, -1]] == pytest.approx([0.3, 6], rel=1e-3)
    expected = planck(2800, star.wavelength) / planck(3300, star.wavelength)
    np.testing.assert_allclose(star.flux[1] / star.flux[2], expected, rtol=1e-3)


def test_several_gravities_need_the_star_s_and_other_mixtures_are_refused(folder):
    for kelvin in KELVINS[:3]:
        goettingen(folder, kelvin, 4.5)
        goettingen(folder, kelvin, 5.0)
    with pytest.raises(InputError, match=r"log g = 4\.5, 5; give the star's with `star\.gravity=`"):
        tierra.read_star(folder, photosphere=2800)
    lighter, heavier = (tierra.read_star(folder, photosphere=2800, gravity=gravity) for gravity in (4.6, 5.2))
    np.testing.assert_allclose(lighter.flux / heavier.flux, 0.9, rtol=1e-5)
    assert star_hash(folder, 2800, 4.6) != star_hash(folder, 2800, 5.2)
    with pytest.raises(InputError, match="2300 to 3300 K, not for 4000 K"):
        tierra.read_star(folder, photosphere=4000, gravity=5)
    next(folder.parent.glob("WAVE*")).unlink()
    with pytest.raises(InputError, match="put WAVE_PHOENIX"):
        tierra.read_star(folder, photosphere=2800, gravity=5)
    svo(folder, 2800)
    with pytest.raises(InputError, match="have one temperature"):
        tierra.read_star(folder, photosphere=2800, gravity=5)


@pytest.mark.parametrize(
    "content", [b"", b"<html>", gzip.compress(b"SIMPLE  =" * 400)[:-20], gzip.compress(b"no")]
)
def test_a_damaged_file_is_named(folder, content):
    lyon_fits(folder, 2800)
    (folder / "lte033.0-5.0-0.0a+0.0.BT-Settl.spec.fits.gz").write_bytes(content)
    with pytest.raises(InputError, match=r"lte033\.0"):
        tierra.read_star(folder, photosphere=3000)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda flux: flux[[0, 2, 1, 3]], "does not rise from 2800 to 3300 K"),
        (lambda flux: np.log10(flux) + 14, "neither logarithms"),
        (np.log10, "not its logarithm"),
        (lambda flux: flux / flux.mean(axis=1, keepdims=True), "normalised alone"),
    ],
)
def test_a_table_whose_flux_is_no_star_s_is_refused(change, message, tmp_path):
    microns = np.linspace(0.8, 5, 200)
    flux = change(planck(np.array(KELVINS[:4])[:, None], microns))
    np.savetxt(
        tmp_path / "star.txt", np.transpose([microns, *flux]), header="wavelength_um 2300 2800 3300 3900"
    )
    with pytest.raises(InputError, match=message):
        tierra.read_star(tmp_path / "star.txt", photosphere=3300)


def test_real_spectra_pass_that_check(reference_data):
    assert (
        tierra.read_star(reference_data / "published/bt_settl_r200.csv", photosphere=2566).flux.shape[0] == 25
    )
