"""Unocculted spots and faculae, which divide each depth by 1 - sum(fraction * contrast)."""

import warnings
from dataclasses import replace

import numpy as np

from tierra import kernels
from tierra.arrays import BoolArray
from tierra.errors import InputError, Notice, about
from tierra.fitting.inputs.data import Data
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.inputs.segments import Segmentation, distinct_names, find_segment
from tierra.fitting.terms.base import Context, Term
from tierra.kernel_tables import Tables
from tierra.star import COOLEST_SPOT, HOTTEST_FACULA, Star

_LARGEST_FRACTION = 0.3
# In kelvin.
_SMALLEST_CONTRAST = 100.0
_USUAL_SPOT = 300.0
_TABLE_STEP = 25.0
_MOST_TABLE_STEPS = 400


def _region(kind: str, coolest: float, hottest: float, star: Star) -> list[Parameter]:
    """A kind of region for which the star's table has no temperatures is left out."""
    limits = (float(star.temperatures[0]), float(star.temperatures[-1]))
    low = max(coolest, limits[0])
    high = min(hottest, limits[1])
    largest = _LARGEST_FRACTION
    if low >= high:
        low = high = star.photosphere
        largest = 0.0
    return [
        Parameter(f"{kind}_fraction", 0, largest, (0, 0.49), start=0.01, is_main=True),
        Parameter(f"{kind}_temperature", low, high, limits, "K"),
    ]


def caveat_of(star: Star) -> str:
    """Return a sentence if the star's table leaves out usual spots, and else nothing."""
    coolest = star.temperatures[0]
    if star.photosphere - coolest >= _USUAL_SPOT:
        return ""
    return (
        f"The stellar spectra end at {coolest:g} K, so spots more than {star.photosphere - coolest:g} K "
        "cooler than the photosphere, which real stars have, are not tested."
    )


def _visits(data: Data, ties: bool | list[list[str]]) -> dict[str, BoolArray]:
    """Return the bins that share their spots. Each data set is a visit, and a lone one needs no name."""
    names = distinct_names([spectrum.name for spectrum in data.spectra])
    sets = [names] if ties is True else [[find_segment(name, names) for name in tie] for tie in ties or []]
    labels = np.array(names)[data.source]
    groups = Segmentation(labels, sets).groups
    titles = [f"visit {number}" for number in range(1, len(groups) + 1)] if len(groups) > 1 else [""]
    return {title: np.isin(labels, group) for title, group in zip(titles, groups, strict=True)}


class Heterogeneity(Term):
    name = "star"
    suits_every_source = True

    def __init__(self, context: Context) -> None:
        """The step gets `contrast[visits, temperatures, bins]` = 1 - flux / photosphere in its own bins."""
        star = context.star
        assert star is not None
        clean = star.photosphere
        spots = _region("spot", clean - COOLEST_SPOT, clean - _SMALLEST_CONTRAST, star)
        faculae = _region("facula", clean + _SMALLEST_CONTRAST, clean + HOTTEST_FACULA, star)
        if caveat := caveat_of(star):
            warnings.warn(caveat, Notice, stacklevel=2)
        visits = _visits(context.data, context.tie_spots)
        self.parameters = [
            replace(parameter, segment=visit) for visit in visits for parameter in spots + faculae
        ]
        self.words = rf"unocculted spots and faculae \citep{{Rackham2018}} on a photosphere of {clean:g}\,K"
        if len(visits) > 1:
            self.words += f", separately in each of {len(visits)} visits"
        elif len(context.data.spectra) > 1:
            self.words += ", the same in all data sets"
        with about("the stellar spectra"):
            flux = kernels.bin_shifted(
                star.wavelength, star.flux, context.data.lower, context.data.upper, [0.0]
            )
            if np.any(flux <= 0):
                raise InputError("need a positive flux in every bin")
        known = star.temperatures
        steps = min(int(np.ptp(known) / _TABLE_STEP), _MOST_TABLE_STEPS)
        fine = np.union1d(np.linspace(known[0], known[-1], steps + 2), [star.photosphere])
        # Log flux is nearly linear in 1 / T.
        weights = np.array([np.interp(-1 / fine, -1 / known, row) for row in np.eye(len(known))])
        log_flux = weights.T @ np.log(flux[:, 0])
        photosphere = log_flux[np.searchsorted(fine, star.photosphere)]
        contrast = np.array([*visits.values()])[:, None] * (1 - np.exp(log_flux - photosphere))
        self.step = self.own_step(Tables({"temperatures": fine}), contrast=contrast)
