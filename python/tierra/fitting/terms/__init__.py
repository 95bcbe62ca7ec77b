"""The terms of the model. Options, flags, TOML keys, labels and the Rust slots all follow from `Switches`.

To add a term, write its file and list it below. If it changes the spectrum, also write its function in
`rust/core/src/model/terms.rs`.
"""

from typing import Annotated, TypedDict, get_args

from tierra.fitting.terms.band import Band
from tierra.fitting.terms.base import Term
from tierra.fitting.terms.cloud import Cloud
from tierra.fitting.terms.dilution import Dilution
from tierra.fitting.terms.discrepancy import Discrepancy
from tierra.fitting.terms.feature_scale import FeatureScale
from tierra.fitting.terms.gap_offsets import GapOffsets
from tierra.fitting.terms.inflation import Inflation
from tierra.fitting.terms.interpolation_error import InterpolationError
from tierra.fitting.terms.log_axes import LogAxes
from tierra.fitting.terms.outlier_removal import OutlierRemoval
from tierra.fitting.terms.prebinned import Prebinned
from tierra.fitting.terms.shift import Shift
from tierra.fitting.terms.star import Heterogeneity
from tierra.star import Star


class Switches(TypedDict, total=False):
    """Each term's option, in the order in which the terms act."""

    shift: Annotated[bool, Shift()]
    feature_scale: Annotated[bool, FeatureScale()]
    dilution: Annotated[bool, Dilution()]
    cloud: Annotated[bool, Cloud()]
    star: Annotated[Star | None, Heterogeneity()]
    discrepancy: Annotated[bool, Discrepancy()]
    band: Annotated[bool, Band()]
    inflation: Annotated[bool, Inflation()]
    interpolation_error: Annotated[bool, InterpolationError()]
    gap_offsets: Annotated[bool, GapOffsets()]
    prebinned: Annotated[bool, Prebinned()]
    log_axes: Annotated[bool, LogAxes()]
    outlier_removal: Annotated[bool, OutlierRemoval()]


TERMS: list[Term] = [get_args(option)[1] for option in Switches.__annotations__.values()]
