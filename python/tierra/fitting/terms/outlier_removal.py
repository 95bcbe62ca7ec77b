"""A damaged model, far from what its neighbours predict on every axis, becomes a hole in `binned.py`."""

from tierra.fitting.terms.base import Term


class OutlierRemoval(Term):
    name = "outlier_removal"
    help = "keep models that are far from what their neighbours predict"
