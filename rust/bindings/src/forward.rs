//! Bindings for the forward model. Its parts are read from the dataclasses of `tierra.fitting`.

use crate::call::{Flat, Object, Outcome, each, field, floats, row_major, rows_of};
use numpy::prelude::*;
use numpy::{PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use std::collections::BTreeMap;
use std::sync::Arc;
use tierra_core::model::forward::{self, Free, Surface};
use tierra_core::model::interpolation::{Axis, Table};
use tierra_core::model::radial::{Radial, Scaling};
use tierra_core::model::terms::Term;
use tierra_core::parallel;
use tierra_core::simd::{best_level, dispatch};
use tierra_core::single::{Matrix, WIDTH, narrowed};

fn axis_of(axis: &Object) -> Outcome<Axis> {
    let nodes = axis.getattr("nodes")?.len()?;
    Ok(Axis::new(floats(axis, "edges")?, nodes, field!(axis, "first"), &floats(axis, "weights")?)?)
}

fn scaling_of(scaling: &Object) -> Outcome<Scaling> {
    Ok(Scaling {
        origin: field!(scaling, "origin"),
        factor: field!(scaling, "factor"),
        categories: field!(scaling, "categories"),
    })
}

fn surface_of(surface: &Object, channels: usize) -> Outcome<Surface> {
    if surface.hasattr("centres")? {
        let scalings = each(surface, "axes", scaling_of)?;
        let radial = Radial::new(scalings, &floats(surface, "centres")?, &floats(surface, "weights")?)?;
        return Ok(Surface::Scattered(radial));
    }
    Ok(Surface::Lattice(Table::new(each(surface, "axes", axis_of)?, &floats(surface, "table")?, channels)?))
}

fn term_of(term: &Object) -> Outcome<Term> {
    let slots: BTreeMap<String, usize> = field!(term, "slots");
    let arrays: BTreeMap<String, PyReadonlyArrayDyn<f64>> = field!(term, "arrays");
    let mut slots: Vec<_> = slots.into_iter().collect();
    slots.sort_by_key(|&(_, slot)| slot);
    Ok(Term {
        name: field!(term, "name"),
        slots,
        arrays: arrays.into_iter().map(|(name, array)| (name, narrowed(&row_major(&array)))).collect(),
    })
}

/// The value of each slot if it is fixed, and the parameters that are free.
fn parameters_of(forward: &Object) -> Outcome<(Vec<f32>, Vec<Free>)> {
    let parameters: Vec<Object> = field!(forward, "parameters");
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
pub struct Forward(pub Arc<forward::Forward>);

#[pymethods]
impl Forward {
    #[new]
    fn new(forward: &Object) -> Outcome<Self> {
        let ranks: [usize; 3] = field!(forward, "ranks");
        let features = ranks.iter().sum();
        let (fixed, free) = parameters_of(forward)?;
        let built = forward::Forward {
            surface: surface_of(&forward.getattr("surface")?, ranks[0])?,
            ranks,
            basis: Matrix::new(&floats(forward, "basis")?, features),
            moments: Matrix::new(&floats(forward, "moments")?, features),
            level: field!(forward, "level"),
            shift: field!(forward, "shift_slot"),
            terms: each(forward, "terms", term_of)?,
            fixed,
            free,
        };
        built.check()?;
        Ok(Self(Arc::new(built)))
    }

    fn predict<'py>(&self, py: Python<'py>, points: PyReadonlyArray2<f64>) -> Outcome<Flat<'py>> {
        let forward = &self.0;
        let mut spectra = vec![0.0; points.shape()[0] * forward.bins()];
        let points = rows_of(&points, "points", forward.dimensions())?;
        let per_task = parallel::items_per_task(2 * forward.bins()).next_multiple_of(WIDTH);
        let tasks =
            points.chunks(per_task * forward.dimensions()).zip(spectra.chunks_mut(per_task * forward.bins()));
        py.detach(|| {
            parallel::for_each(tasks, |(points, spectra)| {
                dispatch!(best_level(), simd => forward.predict(simd, points, spectra));
                Ok(())
            })
        })?;
        Ok(spectra.into_pyarray(py))
    }
}
