//! Bindings for the fit's model. Its parts are read from the dataclasses of `tierra.fitting`.

use crate::call::{Flat, Outcome, elements, field};
use crate::sampling::{effort_of, priors_of, run_fields};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::collections::BTreeMap;
use tierra_core::model::covariance::{Bands, Covariance, Segment};
use tierra_core::model::forward::Forward;
use tierra_core::model::interpolation::{Axis, Table};
use tierra_core::model::pointwise::{BinView, Pointwise};
use tierra_core::model::terms::Term;
use tierra_core::model::{self, Free};
use tierra_core::random::Generator;
use tierra_core::sampler::{self, Run};
use tierra_core::simd::{LANES, Level, dispatch};
use tierra_core::{ensure, parallel};

type Object<'py> = Bound<'py, PyAny>;

const POINTS_PER_TASK: usize = 256;

fn row_major(array: &PyReadonlyArrayDyn<f64>) -> Vec<f64> {
    array.as_array().iter().copied().collect()
}

fn floats(owner: &Object, name: &str) -> Outcome<Vec<f64>> {
    Ok(row_major(&field!(owner, name)))
}

fn each<T>(owner: &Object, name: &str, convert: impl Fn(&Object) -> Outcome<T>) -> Outcome<Vec<T>> {
    owner.getattr(name)?.try_iter()?.map(|item| convert(&item?)).collect()
}

fn axis_of(axis: &Object) -> Outcome<Axis> {
    Ok(Axis {
        edges: floats(axis, "edges")?,
        nodes: axis.getattr("nodes")?.len()?,
        first: field!(axis, "first"),
        weights: floats(axis, "weights")?,
    })
}

fn term_of(term: &Object) -> Outcome<Term> {
    let slots: BTreeMap<String, usize> = field!(term, "slots");
    let arrays: BTreeMap<String, PyReadonlyArrayDyn<f64>> = field!(term, "arrays");
    let mut slots: Vec<_> = slots.into_iter().collect();
    slots.sort_by_key(|&(_, slot)| slot);
    Ok(Term {
        name: field!(term, "name"),
        slots,
        arrays: arrays.into_iter().map(|(name, array)| (name, row_major(&array))).collect(),
    })
}

fn forward_of(forward: &Object) -> Outcome<Forward> {
    let ranks: [usize; 3] = field!(forward, "ranks");
    Ok(Forward {
        table: Table::new(each(forward, "axes", axis_of)?, &floats(forward, "table")?, ranks[0])?,
        ranks,
        basis: floats(forward, "basis")?,
        shift: field!(forward, "shift_slot"),
        terms: each(forward, "terms", term_of)?,
    })
}

fn segment_of(segment: &Object) -> Outcome<Segment> {
    Ok(Segment { freedom: field!(segment, "freedom"), inflation: field!(segment, "inflation_slot") })
}

fn covariance_of(covariance: &Object) -> Outcome<Covariance> {
    Ok(Covariance {
        segments: each(covariance, "segments", segment_of)?,
        segment_of_bin: field!(covariance, "segment_of_bin"),
        inverse_sigma: floats(covariance, "inverse_sigma")?,
        decorrelation: floats(covariance, "decorrelation")?,
        directions: floats(covariance, "directions")?,
        variances: floats(covariance, "variances")?,
        amplitude: field!(covariance, "amplitude_slot"),
        bands: Bands::new(floats(covariance, "bands")?, field!(covariance, "band_probability")),
        log_constant: field!(covariance, "log_constant"),
    })
}

fn rows_of<'a>(array: &'a PyReadonlyArray2<f64>, name: &str, width: usize) -> Outcome<&'a [f64]> {
    ensure!(array.shape()[1] == width, "{name} has shape {:?}, but needs [n, {width}]", array.shape());
    elements(array)
}

#[pyclass(frozen, module = "tierra._core")]
pub struct Model(model::Model);

impl Model {
    fn depth<'a>(&self, depth: &'a PyReadonlyArray1<f64>) -> Outcome<&'a [f64]> {
        ensure!(depth.len() == self.0.bins(), "the depth must have {} bins", self.0.bins());
        elements(depth)
    }
}

#[pymethods]
impl Model {
    /// `parameters` are in the order of their slots.
    #[new]
    fn new(forward: &Object, covariance: &Object, parameters: Vec<Object>) -> Outcome<Self> {
        let mut fixed = Vec::new();
        let mut free = Vec::new();
        for (slot, parameter) in parameters.iter().enumerate() {
            let floor = field!(parameter, "floor");
            fixed.push(floor);
            if field!(parameter, "is_free") {
                let (low, high) = field!(parameter, "bounds");
                free.push(Free { slot, low, high, floor });
            }
        }
        Ok(Self(model::Model::new(forward_of(forward)?, covariance_of(covariance)?, fixed, free)?))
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
        let model = &self.0;
        let mut out = vec![0.0; points.shape()[0]];
        let depth = self.depth(&depth)?;
        let points = rows_of(&points, "points", model.dimensions())?;
        let tasks = points.chunks(POINTS_PER_TASK * model.dimensions()).zip(out.chunks_mut(POINTS_PER_TASK));
        py.detach(|| {
            parallel::for_each(tasks, |(points, out)| {
                dispatch!(Level::new(), simd => {
                    model.log_likelihood(simd, depth, points, &mut model.workspace(simd), out)
                });
                Ok(())
            })
        })?;
        Ok(out.into_pyarray(py))
    }

    /// Returns the model, the corrected model and the log density, each flat `[points, bins]`, and the bands.
    fn pointwise<'py>(
        &self,
        py: Python<'py>,
        view: &Object,
        depth: PyReadonlyArray1<f64>,
        points: PyReadonlyArray2<f64>,
        uniforms: Vec<f64>,
    ) -> Outcome<([Flat<'py>; 3], Bound<'py, PyArray1<usize>>)> {
        let model = &self.0;
        let view = BinView {
            depths: floats(view, "depths")?,
            derivatives: floats(view, "derivatives")?,
            inverse_correlation: floats(view, "inverse_correlation")?,
        };
        view.check(model)?;
        ensure!(uniforms.len() == points.shape()[0], "each point needs a uniform draw");
        let depth = self.depth(&depth)?;
        let points = rows_of(&points, "points", model.dimensions())?;
        let mut by_bin = [(); 3].map(|()| vec![0.0; uniforms.len() * model.bins()]);
        let mut bands = vec![0; uniforms.len()];
        let [models, corrected, log_densities] =
            by_bin.each_mut().map(|all| all.chunks_mut(LANES * model.bins()));
        let outputs = models.zip(corrected).zip(log_densities).zip(bands.chunks_mut(LANES)).map(
            |(((model, corrected), log_density), band)| Pointwise { model, corrected, log_density, band },
        );
        let inputs = points.chunks(LANES * model.dimensions()).zip(uniforms.chunks(LANES));
        py.detach(|| {
            parallel::for_each(inputs.zip(outputs), |((points, uniforms), out)| {
                dispatch!(Level::new(), simd => model.pointwise(simd, &view, depth, points, uniforms, out));
                Ok(())
            })
        })?;
        Ok((by_bin.map(|values| values.into_pyarray(py)), bands.into_pyarray(py)))
    }

    /// One run for each row of `depths`, on its own random stream.
    #[expect(clippy::too_many_arguments)]
    fn sample<'py>(
        &self,
        py: Python<'py>,
        depths: PyReadonlyArray2<f64>,
        free: Vec<Object>,
        starts: PyReadonlyArray2<f64>,
        effort: &Object,
        seed: u64,
        streams: Vec<u64>,
    ) -> Outcome<Vec<Bound<'py, PyDict>>> {
        let model = &self.0;
        let priors = priors_of(&free)?;
        let effort = effort_of(effort, model.dimensions())?;
        let depths = rows_of(&depths, "depths", model.bins())?;
        let starts = rows_of(&starts, "starts", model.dimensions())?;
        ensure!(priors.len() == model.dimensions(), "each free parameter needs a prior");
        ensure!(streams.len() * model.bins() == depths.len(), "each row of depths needs a stream");
        let sample_one = |depth: &[f64], stream: u64| {
            dispatch!(Level::new(), simd => {
                let mut work = model.workspace(simd);
                let mut likelihood =
                    |points: &[f64], out: &mut [f64]| model.log_likelihood(simd, depth, points, &mut work, out);
                sampler::sample(&priors, &mut likelihood, starts, &effort, Generator::new(seed, stream))
            })
        };
        let mut runs: Vec<Option<Run>> = streams.iter().map(|_| None).collect();
        let tasks = depths.chunks(model.bins()).zip(streams).zip(&mut runs);
        py.detach(|| {
            parallel::for_each(tasks, |((depth, stream), run)| {
                *run = Some(sample_one(depth, stream)?);
                Ok(())
            })
        })?;
        Ok(runs.into_iter().flatten().map(|run| run_fields(py, run)).collect::<PyResult<_>>()?)
    }
}
