"""What a posterior shows of how far its source can be trusted."""

import numpy as np

from tierra.axis_names import CARBON_TO_OXYGEN, METALLICITY
from tierra.fitting.algebra import median, quantile_of_sorted
from tierra.fitting.inputs.priors import PPM
from tierra.fitting.model_error import Symptoms, chemistry_risk
from tierra.fitting.posterior.samples import Posterior
from tierra.fitting.trust.edges import PROBED_POINTS, edge_pulls

# What other codes typically leave, for a fit without the term that measures it.
_TYPICAL_DISCREPANCY = 0.15


def symptoms_of(posterior: Posterior) -> Symptoms:
    model = posterior.model
    data = model.data
    spectra = data.centred(model.predict(posterior.some_points(PROBED_POINTS)))
    features = median(spectra.std(axis=1))
    least = 0.0
    typical = _TYPICAL_DISCREPANCY * features
    if model.noise.amplitude:
        amplitudes = np.sort(posterior.values(model.noise.amplitude)) * PPM
        least = quantile_of_sorted(amplitudes, 0.1)
        typical = quantile_of_sorted(amplitudes, 0.5)
    size = float(np.hypot(features, typical)) + 1e-30
    observed = data.centred(posterior.depth)
    meant = {quantity.meaning: quantity for quantity in posterior.problem.named.values()}
    metallicity = meant.get(METALLICITY)
    source = posterior.problem.source
    discrepancy = float(typical) / size
    risk = chemistry_risk(
        source.planet_kelvin(posterior.values),
        discrepancy,
        is_in_equilibrium=source.is_in_equilibrium,
        is_ours=source.is_ours,
    )
    return Symptoms(
        discrepancy=discrepancy,
        least_discrepancy=float(least) / size,
        chi2=float(data.chi2(observed - spectra).min()),
        flat_chi2=float(data.chi2(observed)),
        metallicity=median(posterior.draws(metallicity)) if metallicity else 0.0,
        pulls=edge_pulls(posterior, metallicity) if metallicity else {},
        has_free_ratio=CARBON_TO_OXYGEN in meant and meant[CARBON_TO_OXYGEN].is_free,
        chemistry_risk=risk,
        has_free_chemistry=source.has_free_chemistry,
    )
