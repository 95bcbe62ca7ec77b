//! Bindings for an atmosphere outside a fit. `tierra.atmosphere` builds the tables, and checks the values.

use crate::call::{Flat, Outcome, elements, rows_of};
use crate::predictor::Tables;
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use tierra_core::atmosphere::slant::{Cells, tabulate};
use tierra_core::atmosphere::{column, many};
use tierra_core::model::step::{Arrays, Step};
use tierra_core::simd::{best_level, dispatch};
use tierra_core::{ensure, parallel};

/// Returns each atmosphere's column. The free gases are the last of `names`.
#[pyfunction]
pub fn atmosphere_columns<'py>(
    py: Python<'py>,
    tables: &Tables,
    names: Vec<String>,
    values: PyReadonlyArray2<f64>,
) -> Outcome<Flat<'py>> {
    let values = rows_of(&values, "values", names.len())?;
    let step = Step {
        name: String::new(),
        slots: names.into_iter().zip(0..).collect(),
        by_bin: Arrays::default(),
        tables: tables.0.clone(),
    };
    Ok(py.detach(|| many::columns(&step, values))?.into_pyarray(py))
}

/// Returns each column's depths at the padded wavelengths, less the planet's.
#[pyfunction]
pub fn atmosphere_depths<'py>(
    py: Python<'py>,
    tables: &Tables,
    columns: PyReadonlyArray2<f64>,
) -> Outcome<Flat<'py>> {
    let tables = &*tables.0;
    let length = column::length(tables.get("scattering").values.len(), tables.get("bars").values.len());
    let columns = rows_of(&columns, "columns", length)?;
    Ok(py.detach(|| many::depths(tables, columns, length))?.into_pyarray(py))
}

/// From `opacities[rows, wavelengths, g]` and `amounts[rows, nodes]`, returns `[rows, nodes, cells]`.
#[pyfunction]
pub fn slant_opacities<'py>(
    py: Python<'py>,
    opacities: PyReadonlyArray3<f32>,
    weights: PyReadonlyArray1<f32>,
    amounts: PyReadonlyArray2<f32>,
    starts: Vec<usize>,
    parts: Vec<usize>,
    shares: PyReadonlyArray1<f32>,
) -> Outcome<Bound<'py, PyArray1<f32>>> {
    let [rows, wavelengths, points] = *opacities.shape() else { unreachable!() };
    let nodes = amounts.shape()[1];
    let cells =
        Cells { weights: elements(&weights)?, starts: &starts, parts: &parts, shares: elements(&shares)? };
    ensure!(
        starts.len() > 1 && starts.is_sorted() && starts.last() == Some(&parts.len()),
        "the cells do not divide their parts"
    );
    ensure!(
        parts.len() == cells.shares.len() && parts.iter().all(|&part| part < wavelengths),
        "a part is missing"
    );
    ensure!(points == cells.weights.len() && amounts.shape()[0] == rows, "the arrays' shapes differ");
    let mut out = vec![0.0; rows * nodes * (starts.len() - 1)];
    let inputs = elements(&opacities)?.chunks(wavelengths * points).zip(elements(&amounts)?.chunks(nodes));
    let tasks = inputs.zip(out.chunks_mut(nodes * (starts.len() - 1)));
    py.detach(|| {
        parallel::for_each(tasks, |((opacities, amounts), out)| {
            dispatch!(best_level(), simd => tabulate(simd, opacities, &cells, amounts, out));
            Ok(())
        })
    })?;
    Ok(out.into_pyarray(py))
}
