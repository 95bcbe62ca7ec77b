//! Bindings for the steps from parameters to a spectrum, which `tierra.fitting.steps` declares.

use crate::call::{Flat, Object, Outcome, each, field, rows_of};
use numpy::prelude::*;
use numpy::{Element, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use std::collections::BTreeMap;
use std::sync::Arc;
use tierra_core::model::predictor::{self, Free};
use tierra_core::model::step::{Array, Arrays, Step};
use tierra_core::parallel;
use tierra_core::simd::{best_level, dispatch};
use tierra_core::single::{Aligned, WIDTH};

#[derive(FromPyObject)]
enum Floats<'py> {
    Double(PyReadonlyArrayDyn<'py, f64>),
    /// For tables too large to hold twice.
    Single(PyReadonlyArrayDyn<'py, f32>),
}

type Named<'py> = BTreeMap<String, Floats<'py>>;

fn array_of<T: Element + Copy>(array: &PyReadonlyArrayDyn<T>, narrow: impl Fn(T) -> f32) -> Array {
    let view = array.as_array();
    let values = match view.as_slice() {
        Some(contiguous) => Aligned::new(contiguous.iter().map(|&value| narrow(value))),
        None => Aligned::new(view.iter().map(|&value| narrow(value))),
    };
    Array { shape: array.shape().to_vec(), values }
}

fn arrays_of(named: Named, base: Option<&Arrays>) -> Arrays {
    let narrowed = |floats: Floats| match floats {
        Floats::Double(array) => array_of(&array, |value| value as f32),
        Floats::Single(array) => array_of(&array, |value| value),
    };
    Arrays::new(named.into_iter().map(|(name, floats)| (name, narrowed(floats))).collect(), base)
}

#[pyclass(frozen, module = "tierra._core")]
pub struct Tables(pub Arc<Arrays>);

#[pymethods]
impl Tables {
    #[new]
    fn new(named: Named, base: Option<&Self>) -> Self {
        Self(Arc::new(arrays_of(named, base.map(|tables| &*tables.0))))
    }
}

fn step_of(step: &Object, slots: &BTreeMap<String, usize>) -> Outcome<Step> {
    let names: Vec<String> = field!(step, "parameters");
    let tables: PyRef<Tables> = field!(step.getattr("tables")?, "core");
    Ok(Step {
        name: field!(step, "name"),
        slots: names.into_iter().map(|name| (name.clone(), slots[&name])).collect(),
        by_bin: arrays_of(field!(step, "by_bin"), None),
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
