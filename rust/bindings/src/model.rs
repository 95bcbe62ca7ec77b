//! Bindings for the likelihood and its sampling. Observations are `[n, directions, groups]`.

use crate::call::{Flat, Object, Outcome, each, elements, field, floats, rows_of};
use crate::predictor::Predictor;
use crate::sampling::{effort_of, priors_of, run_fields};
use numpy::prelude::*;
use numpy::{PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tierra_core::model;
use tierra_core::model::covariance::{Bands, Covariance, Group, Observation};
use tierra_core::model::true_value::Link;
use tierra_core::random::Generator;
use tierra_core::sampler::{self, Run};
use tierra_core::simd::{best_level, dispatch};
use tierra_core::single::{Matrix, narrowed};
use tierra_core::{ensure, parallel};

const POINTS_PER_TASK: usize = 1024;

fn group_of(group: &Object) -> Outcome<Group> {
    Ok(Group { freedom: field!(group, "freedom"), inflation: field!(group, "inflation_slot") })
}

fn covariance_of(covariance: &Object, bins: usize) -> Outcome<Covariance> {
    let variances = narrowed(&floats(covariance, "variances")?);
    let groups = each(covariance, "groups", group_of)?;
    let responses = Matrix::new(&floats(covariance, "responses")?, bins);
    let shared_offsets = floats(covariance, "shared_offsets")?;
    let by_offset = shared_offsets.chunks(responses.rows() * groups.len());
    Ok(Covariance {
        shared_offsets: by_offset.map(|values| Matrix::new(values, groups.len())).collect(),
        groups,
        group_of_bin: field!(covariance, "group_of_bin"),
        responses,
        amplitude: field!(covariance, "amplitude_slot"),
        bands: Bands::new(
            Matrix::new(&floats(covariance, "bands")?, variances.len()),
            &floats(covariance, "band_heights")?,
            field!(covariance, "probed_modes"),
            field!(covariance, "band_probability"),
        )?,
        variances,
        log_constant: field!(covariance, "log_constant"),
    })
}

/// From a `tierra.fitting.posterior.sampling.Link`.
fn link_of(link: &Object) -> Outcome<Link> {
    let truth = link.getattr("truth")?;
    Ok(Link {
        apparent: field!(link, "apparent"),
        scale: field!(link, "scale"),
        limits: field!(truth, "limits"),
        log_origin: field!(truth, "log_origin"),
        bounds: field!(truth, "bounds"),
    })
}

#[pyclass(frozen, module = "tierra._core")]
pub struct Model(model::Model);

impl Model {
    fn observations(&self, array: &PyReadonlyArray3<f64>) -> Outcome<Vec<Observation>> {
        let directions = self.0.covariance.directions();
        let groups = self.0.covariance.groups.len();
        ensure!(array.shape()[1..] == [directions, groups], "observations need [n, {directions}, {groups}]");
        Ok(elements(array)?.chunks(directions * groups).map(|values| Matrix::new(values, groups)).collect())
    }

    fn points<'a>(&self, points: &'a PyReadonlyArray2<f64>) -> Outcome<&'a [f64]> {
        rows_of(points, "points", self.0.predictor.dimensions())
    }

    /// Returns flat `[observations, points]`.
    fn evaluate(
        &self,
        observations: &[Option<&Observation>],
        points: &[f64],
        count: usize,
    ) -> Outcome<Vec<f64>> {
        let model = &self.0;
        let mut out = vec![0.0; observations.len() * count];
        let mut tasks = Vec::new();
        for (&observation, row) in observations.iter().zip(out.chunks_mut(count.max(1))) {
            for (task, out) in row.chunks_mut(POINTS_PER_TASK).enumerate() {
                let rows = model.predictor.rows(points, task * POINTS_PER_TASK, out.len());
                tasks.push((observation, rows, out));
            }
        }
        parallel::for_each(tasks.into_iter(), |(observation, points, out)| {
            dispatch!(best_level(), simd => {
                model.log_likelihood(simd, observation, points, &mut model.workspace(simd), out)
            });
            Ok(())
        })?;
        Ok(out)
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(predictor: &Predictor, covariance: &Object) -> Outcome<Self> {
        Ok(Self(model::Model::new(predictor.0.clone(), covariance_of(covariance, predictor.0.bins)?)?))
    }

    /// Returns flat `[observations, points]`.
    fn log_likelihood<'py>(
        &self,
        py: Python<'py>,
        observations: PyReadonlyArray3<f64>,
        points: PyReadonlyArray2<f64>,
    ) -> Outcome<Flat<'py>> {
        let observations = self.observations(&observations)?;
        let observations: Vec<_> = observations.iter().map(Some).collect();
        let count = points.shape()[0];
        let points = self.points(&points)?;
        Ok(py.detach(|| self.evaluate(&observations, points, count))?.into_pyarray(py))
    }

    /// The log likelihood that each point would have if the data lay on its spectrum.
    fn perfect_log_likelihood<'py>(
        &self,
        py: Python<'py>,
        points: PyReadonlyArray2<f64>,
    ) -> Outcome<Flat<'py>> {
        Ok(self.evaluate(&[None], self.points(&points)?, points.shape()[0])?.into_pyarray(py))
    }

    /// The flat fields of a `tierra.fitting.likelihood.precision.Parts`, for the first observation.
    fn parts<'py>(
        &self,
        py: Python<'py>,
        observations: PyReadonlyArray3<f64>,
        points: PyReadonlyArray2<f64>,
    ) -> Outcome<Bound<'py, PyDict>> {
        let observations = self.observations(&observations)?;
        ensure!(!observations.is_empty(), "an observation is needed");
        let count = points.shape()[0];
        let points = self.points(&points)?;
        let parts = py
            .detach(|| dispatch!(best_level(), simd => self.0.parts(simd, &observations[0], points, count)));
        let fields = PyDict::new(py);
        fields.set_item("inverse_inflation", parts.inverse_inflation.into_pyarray(py))?;
        fields.set_item("precisions", parts.precisions.into_pyarray(py))?;
        fields.set_item("shared_offsets", parts.shared_offsets.into_pyarray(py))?;
        fields.set_item("height_variances", parts.height_variances.into_pyarray(py))?;
        fields.set_item("band_weights", parts.band_weights.into_pyarray(py))?;
        Ok(fields)
    }

    /// One run for each observation, on its own random stream.
    #[expect(clippy::too_many_arguments)]
    fn sample<'py>(
        &self,
        py: Python<'py>,
        observations: PyReadonlyArray3<f64>,
        free: Vec<Object>,
        links: Vec<Object>,
        starts: PyReadonlyArray2<f64>,
        effort: &Object,
        watched: usize,
        seed: u64,
        streams: Vec<u64>,
    ) -> Outcome<Vec<Bound<'py, PyDict>>> {
        let model = &self.0;
        let priors = priors_of(&free)?;
        let effort = effort_of(effort, watched.min(priors.len()))?;
        let links = links.iter().map(link_of).collect::<Outcome<Vec<_>>>()?;
        let observations = self.observations(&observations)?;
        let starts = rows_of(&starts, "starts", priors.len())?;
        ensure!(
            priors.len() == model.predictor.dimensions() + links.len(),
            "each free parameter needs a prior"
        );
        ensure!(streams.len() == observations.len(), "each observation needs a stream");
        let sample_one = |observation: &Observation, stream: u64| {
            dispatch!(best_level(), simd => {
                let mut work = model.workspace(simd);
                let mut likelihood = |points: &[f64], out: &mut [f64]| {
                    model.linked_log_likelihood(simd, observation, &links, points, &mut work, out);
                };
                sampler::sample(&priors, &mut likelihood, starts, &effort, Generator::new(seed, stream))
            })
        };
        let mut runs: Vec<Option<Run>> = streams.iter().map(|_| None).collect();
        let tasks = observations.iter().zip(streams).zip(&mut runs);
        py.detach(|| {
            parallel::for_each(tasks, |((observation, stream), run)| {
                *run = Some(sample_one(observation, stream)?);
                Ok(())
            })
        })?;
        Ok(runs.into_iter().flatten().map(|run| run_fields(py, run)).collect::<PyResult<_>>()?)
    }
}
