//! Bindings for the sampler's priors, effort, runs and diagnostics.

use crate::call::{Flat, Outcome, elements, field};
use numpy::prelude::*;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tierra_core::bounded::{self, Frame, Prior};
use tierra_core::ensure;
use tierra_core::sampler::{Effort, Run, diagnostics};

/// From `tierra.fitting.inputs.priors.Parameter` objects.
pub fn priors_of(parameters: &[Bound<'_, PyAny>]) -> Outcome<Vec<Prior>> {
    let prior_of = |parameter: &Bound<'_, PyAny>| {
        if let Some((mean, sd)) = field!(parameter, "normal") {
            return Ok(Prior::Normal { mean, sd });
        }
        let (low, high) = field!(parameter, "bounds");
        Ok(Prior::Uniform { low, high })
    };
    parameters.iter().map(prior_of).collect()
}

/// From a `tierra.fitting.posterior.sampling.Effort`.
pub fn effort_of(effort: &Bound<'_, PyAny>, watched: usize) -> Outcome<Effort> {
    let effort = Effort {
        rungs: field!(effort, "rungs"),
        tempered_rounds: field!(effort, "tempered_rounds"),
        mixture_rounds: field!(effort, "mixture_rounds"),
        components: field!(effort, "components"),
        ladder_interval: field!(effort, "ladder_interval"),
        effective_samples: field!(effort, "effective_samples"),
        r_hat: field!(effort, "r_hat"),
        max_steps: field!(effort, "max_steps"),
        least_log_evidence: field!(effort, "least_log_evidence"),
        watched,
    };
    ensure!(
        effort.rungs > 0 && effort.tempered_rounds > 0 && effort.max_steps >= 8,
        "the sampler's effort is too small"
    );
    Ok(effort)
}

/// The fields of a `tierra.fitting.posterior.sampling.Run`.
pub fn run_fields(py: Python<'_>, run: Run) -> PyResult<Bound<'_, PyDict>> {
    let chains = tierra_core::sampler::ladder::CHAINS;
    let steps = run.log_likelihood.len() / chains;
    let fields = PyDict::new(py);
    fields.set_item(
        "samples",
        run.samples.into_pyarray(py).reshape([steps, chains, run.frame.dimensions()])?,
    )?;
    fields.set_item("log_likelihood", run.log_likelihood.into_pyarray(py).reshape([steps, chains])?)?;
    fields.set_item("log_evidence", run.log_evidence)?;
    fields.set_item("log_evidence_error", run.log_evidence_error)?;
    fields.set_item("anchors", run.frame.anchors)?;
    fields.set_item("scales", run.frame.scales)?;
    fields.set_item("flat_axes", run.flat_axes)?;
    fields.set_item("worst", (run.worst.effective_samples, run.worst.r_hat))?;
    Ok(fields)
}

/// The bulk effective sample size and the R-hat of `draws[steps, chains]`.
#[pyfunction]
pub fn mixing(draws: PyReadonlyArray2<f64>) -> Outcome<(f64, f64)> {
    ensure!(draws.shape()[0] >= 4 && draws.shape()[1] > 0, "mixing needs a chain of four steps or more");
    let found = diagnostics::mixing(elements(&draws)?, draws.shape()[1]);
    Ok((found.effective_samples, found.r_hat))
}

/// The parameters and the log prior of `raw[points, dimensions]`.
#[pyfunction]
pub fn transform<'py>(
    py: Python<'py>,
    raw: PyReadonlyArray2<f64>,
    priors: Vec<Bound<'_, PyAny>>,
    anchors: Vec<f64>,
    scales: Vec<f64>,
) -> Outcome<(Flat<'py>, Flat<'py>)> {
    let width = priors.len();
    ensure!(
        width > 0 && [raw.shape()[1], anchors.len(), scales.len()] == [width; 3],
        "raw points need {width} coordinates"
    );
    let mut values = vec![0.0; raw.len()];
    let mut log_prior = vec![0.0; raw.shape()[0]];
    Frame { priors: priors_of(&priors)?, anchors, scales }.transform(
        elements(&raw)?,
        &mut values,
        &mut log_prior,
    );
    Ok((values.into_pyarray(py), log_prior.into_pyarray(py)))
}

#[pyfunction]
pub fn bounded_log_prior<'py>(
    py: Python<'py>,
    raw: PyReadonlyArray1<f64>,
    anchor: PyReadonlyArray1<f64>,
    scale: PyReadonlyArray1<f64>,
) -> Outcome<Flat<'py>> {
    let raw = elements(&raw)?;
    let anchor = elements(&anchor)?;
    let scale = elements(&scale)?;
    ensure!(
        raw.len() == anchor.len() && raw.len() == scale.len(),
        "raw, anchor and scale must have one shape"
    );
    ensure!(
        scale.iter().all(|scale| scale.is_nan() || (scale.is_normal() && *scale > 0.0)),
        "scale must be positive and finite"
    );
    let mut out = vec![0.0; raw.len()];
    py.detach(|| bounded::bounded_log_prior(raw, anchor, scale, &mut out));
    Ok(out.into_pyarray(py))
}
