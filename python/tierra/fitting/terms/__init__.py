"""The terms of the model. Options, flags, TOML keys, labels and the Rust slots all follow from `TermOptions`.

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
from tierra.fitting.terms.inflation import Inflation
from tierra.fitting.terms.star import Heterogeneity
from tierra.star import Star


class TermOptions(TypedDict, total=False):
    """Each term's option, in the order in which the terms act."""

    feature_scale: Annotated[bool, FeatureScale]
    dilution: Annotated[bool, Dilution]
    cloud: Annotated[bool, Cloud]
    star: Annotated[Star | None, Heterogeneity]
    discrepancy: Annotated[bool, Discrepancy]
    band: Annotated[bool, Band]
    inflation: Annotated[bool, Inflation]


TERMS: list[type[Term]] = [get_args(option)[1] for option in TermOptions.__annotations__.values()]
