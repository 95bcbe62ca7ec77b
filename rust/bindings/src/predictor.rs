//! Bindings for the steps from parameters to a spectrum, which `tierra.fitting.steps` declares.

use crate::call::{Flat, Object, Outcome, each, field, rows_of};
use numpy::prelude::*;
use numpy::{PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use std::collections::BTreeMap;
use std::sync::Arc;
use tierra_core::model::predictor::{self, Free};
use tierra_core::model::step::{Array, Arrays, Step};
use tierra_core::parallel;
use tierra_core::simd::{best_level, dispatch};
use tierra_core::single::WIDTH;

type Named<'py> = BTreeMap<String, PyReadonlyArrayDyn<'py, f64>>;

fn arrays_of(named: Named) -> Arrays {
    let narrowed = |array: PyReadonlyArrayDyn<f64>| Array {
        shape: array.shape().to_vec(),
        values: array.as_array().iter().map(|&value| value as f32).collect(),
    };
    Arrays::new(named.into_iter().map(|(name, array)| (name, narrowed(array))).collect())
}

#[pyclass(frozen, module = "tierra._core")]
pub struct Tables(Arc<Arrays>);

#[pymethods]
impl Tables {
    #[new]
    fn new(named: Named) -> Self {
        Self(Arc::new(arrays_of(named)))
    }
}

fn step_of(step: &Object, slots: &BTreeMap<String, usize>) -> Outcome<Step> {
    let names: Vec<String> = field!(step, "parameters");
    let tables: PyRef<Tables> = field!(step.getattr("tables")?, "core");
    Ok(Step {
        name: field!(step, "name"),
        slots: names.into_iter().map(|name| (name.clone(), slots[&name])).collect(),
        by_bin: arrays_of(field!(step, "by_bin")),
        tables: tables.0.clone(),
    })
}

/// The value of each slot if it is fixed, and the parameters that are free.
fn parameters_of(predictor: &Object) -> Outcome<(Vec<f32>, Vec<Free>)> {
    let parameters: Vec<Object> = field!(predictor, "parameters");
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
    Ok((fixed, free))
}

#[pyclass(frozen, module = "tierra._core")]
pub struct Predictor(pub Arc<predictor::Predictor>);

#[pymethods]
impl Predictor {
    #[new]
    fn new(predictor: &Object) -> Outcome<Self> {
        let slots = field!(predictor, "slots");
        let (fixed, free) = parameters_of(predictor)?;
        let built = predictor::Predictor {
            steps: each(predictor, "steps", |step| step_of(step, &slots))?,
            bins: field!(predictor, "bins"),
            baseline: field!(predictor, "baseline"),
            fixed,
            free,
        };
        built.check()?;
        Ok(Self(Arc::new(built)))
    }

    fn predict<'py>(&self, py: Python<'py>, points: PyReadonlyArray2<f64>) -> Outcome<Flat<'py>> {
        let predictor = &self.0;
        let mut spectra = vec![0.0; points.shape()[0] * predictor.bins];
        let points = rows_of(&points, "points", predictor.dimensions())?;
        let per_task = parallel::items_per_task(2 * predictor.bins).next_multiple_of(WIDTH);
        let tasks = spectra.chunks_mut(per_task * predictor.bins).enumerate();
        py.detach(|| {
            parallel::for_each(tasks, |(task, spectra)| {
                let rows = predictor.rows(points, task * per_task, spectra.len() / predictor.bins);
                dispatch!(best_level(), simd => predictor.predict(simd, rows, spectra));
                Ok(())
            })
        })?;
        Ok(spectra.into_pyarray(py))
    }
}
