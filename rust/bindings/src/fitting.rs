//! Bindings for the fit's model and sampler.

use crate::call::{Outcome, elements};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tierra_core::bounded::{self, Frame, Prior};
use tierra_core::interpolation::{Axis, Table};
use tierra_core::likelihood::{self, Forward, Noise, Rows};
use tierra_core::noise::Generator;
use tierra_core::sampler::{self, Run, Settings, diagnostics};
use tierra_core::simd::{Level, dispatch};
use tierra_core::{ensure, parallel};

type Flat<'py> = Bound<'py, PyArray1<f64>>;
/// Whether it is uniform, then its ends or its mean and standard deviation.
type PriorParts = (bool, f64, f64);

fn floats(owner: &Bound<'_, PyAny>, name: &str) -> Outcome<Vec<f64>> {
    let array: PyReadonlyArrayDyn<f64> = owner.getattr(name)?.extract()?;
    Ok(array.as_array().iter().copied().collect())
}

fn axis(parts: &Bound<'_, PyAny>) -> Outcome<Axis> {
    Ok(Axis {
        edges: floats(parts, "edges")?,
        nodes: parts.getattr("nodes")?.len()?,
        first: parts.getattr("first")?.extract()?,
        weights: floats(parts, "weights")?,
    })
}

fn priors_of(parts: &[PriorParts]) -> Vec<Prior> {
    let prior = |&(uniform, a, b): &PriorParts| {
        if uniform { Prior::Uniform { low: a, high: b } } else { Prior::Normal { mean: a, sd: b } }
    };
    parts.iter().map(prior).collect()
}

fn settings_of(effort: &Bound<'_, PyAny>, watched: Vec<usize>) -> Outcome<Settings> {
    let count = |name: &str| effort.getattr(name)?.extract::<usize>();
    let settings = Settings {
        rungs: count("rungs")?,
        tempered_rounds: count("tempered_rounds")?,
        mixture_rounds: count("mixture_rounds")?,
        components: count("components")?,
        ladder_interval: count("ladder_interval")?,
        effective_samples: effort.getattr("effective_samples")?.extract()?,
        r_hat: effort.getattr("r_hat")?.extract()?,
        max_steps: count("max_steps")?,
        watched,
    };
    ensure!(
        settings.rungs > 0 && settings.tempered_rounds > 0 && settings.max_steps >= 8,
        "the sampler's effort is too small"
    );
    Ok(settings)
}

#[pyclass(frozen, module = "tierra._core")]
pub struct Model(likelihood::Model);

fn rows_of<'a>(array: &'a PyReadonlyArray2<f64>, name: &str, width: usize) -> Outcome<&'a [f64]> {
    ensure!(array.shape()[1] == width, "{name} has shape {:?}, but needs [n, {width}]", array.shape());
    elements(array)
}

fn run_as_dict(py: Python<'_>, run: Run) -> PyResult<Bound<'_, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("samples", run.samples.into_pyarray(py))?;
    fields.set_item("log_likelihood", run.log_likelihood.into_pyarray(py))?;
    fields.set_item("log_evidence", run.log_evidence)?;
    fields.set_item("log_evidence_error", run.log_evidence_error)?;
    fields.set_item("anchors", run.frame.anchors)?;
    fields.set_item("scales", run.frame.scales)?;
    fields.set_item("flat_axes", run.flat_axes)?;
    Ok(fields)
}

#[pymethods]
impl Model {
    #[new]
    fn new(
        forward: &Bound<'_, PyAny>,
        noise: &Bound<'_, PyAny>,
        fixed: Vec<f64>,
        free: Vec<(usize, f64, f64)>,
    ) -> Outcome<Self> {
        let axes =
            forward.getattr("axes")?.try_iter()?.map(|parts| axis(&parts?)).collect::<Outcome<Vec<_>>>()?;
        let ranks: [usize; 3] = forward.getattr("ranks")?.extract()?;
        let forward = Forward {
            table: Table::new(axes, &floats(forward, "table")?, ranks[0])?,
            ranks,
            basis: floats(forward, "basis")?,
            cloud_abscissa: floats(forward, "cloud_abscissa")?,
            contrast: Rows { knots: floats(forward, "temperatures")?, values: floats(forward, "contrast")? },
        };
        let noise = Noise {
            segment: noise.getattr("segment")?.extract()?,
            inverse_sigma: floats(noise, "inverse_sigma")?,
            decorrelation: floats(noise, "decorrelation")?,
            directions: [floats(noise, "removed")?, floats(noise, "modes")?].concat(),
            discrepancy: floats(noise, "discrepancy")?,
            bands: floats(noise, "bands")?,
            band_probability: noise.getattr("band_probability")?.extract()?,
            log_constant: noise.getattr("log_constant")?.extract()?,
        };
        Ok(Self(likelihood::Model::new(forward, noise, fixed, free)?))
    }

    fn predict<'py>(&self, py: Python<'py>, points: PyReadonlyArray2<f64>) -> Outcome<Flat<'py>> {
        let mut spectra = vec![0.0; points.shape()[0] * self.0.bins()];
        let points = rows_of(&points, "points", self.0.dimensions())?;
        py.detach(|| dispatch!(Level::new(), simd => self.0.predict(simd, points, &mut spectra)));
        Ok(spectra.into_pyarray(py))
    }

    fn log_likelihood<'py>(
        &self,
        py: Python<'py>,
        depth: PyReadonlyArray1<f64>,
        points: PyReadonlyArray2<f64>,
    ) -> Outcome<Flat<'py>> {
        let mut out = vec![0.0; points.shape()[0]];
        let model = &self.0;
        let depth = elements(&depth)?;
        let points = rows_of(&points, "points", model.dimensions())?;
        ensure!(depth.len() == model.bins(), "the depth must have {} bins", model.bins());
        const PER_TASK: usize = 256;
        let tasks = points.chunks(PER_TASK * model.dimensions()).zip(out.chunks_mut(PER_TASK));
        py.detach(|| {
            parallel::for_each(tasks, |(points, out)| {
                dispatch!(Level::new(), simd => model.log_likelihood(simd, depth, points, &mut model.workspace(simd), out));
                Ok(())
            })
        })?;
        Ok(out.into_pyarray(py))
    }

    /// One run for each row of `depths`, on its own random stream.
    #[expect(clippy::too_many_arguments)]
    fn sample<'py>(
        &self,
        py: Python<'py>,
        depths: PyReadonlyArray2<f64>,
        priors: Vec<PriorParts>,
        starts: PyReadonlyArray2<f64>,
        effort: &Bound<'_, PyAny>,
        watched: Vec<usize>,
        seed: u64,
        streams: Vec<u64>,
    ) -> Outcome<Vec<Bound<'py, PyDict>>> {
        let model = &self.0;
        let priors = priors_of(&priors);
        let depths = rows_of(&depths, "depths", model.bins())?;
        let starts = rows_of(&starts, "starts", model.dimensions())?;
        ensure!(
            priors.len() == model.dimensions()
                && watched.iter().all(|&axis| axis < priors.len())
                && streams.len() * model.bins() == depths.len(),
            "the priors and streams do not match the model"
        );
        let settings = settings_of(effort, watched)?;
        let mut runs: Vec<Option<Run>> = streams.iter().map(|_| None).collect();
        py.detach(|| {
            parallel::for_each(depths.chunks(model.bins()).zip(streams).zip(&mut runs), |((depth, stream), run)| {
                *run = Some(dispatch!(Level::new(), simd => {
                    let mut work = model.workspace(simd);
                    let mut likelihood = |points: &[f64], out: &mut [f64]| model.log_likelihood(simd, depth, points, &mut work, out);
                    sampler::sample(&priors, &mut likelihood, starts, &settings, Generator::new(seed, stream))
                })?);
                Ok(())
            })
        })?;
        Ok(runs.into_iter().flatten().map(|run| run_as_dict(py, run)).collect::<PyResult<_>>()?)
    }
}

/// The effective sample size and split R-hat of `draws[steps, chains]`.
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
    priors: Vec<PriorParts>,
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
    Frame { priors: priors_of(&priors), anchors, scales }.transform(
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
