//! Any number of atmospheres, as rows, on every thread.

use super::column::{self, Column};
use super::{recipe, transit};
use crate::model::step::{Arrays, Inputs, Step};
use crate::simd::{Simd, best_level, dispatch};
use crate::single::*;
use crate::{Result, parallel};

const ROWS_PER_TASK: usize = 16 * WIDTH;

fn columns_of<S: Simd>(simd: S, step: &Step, values: &[f64], length: usize, out: &mut [f64]) {
    let levels = step.tables.get("log_bars").values.len();
    let mut parameters = zeros(simd, step.slots.len());
    let mut column = zeros(simd, length);
    let mut room = zeros(simd, length);
    for (rows, out) in values.chunks(WIDTH * step.slots.len()).zip(out.chunks_mut(WIDTH * length)) {
        gather_columns(rows, &mut parameters);
        let inputs = Inputs { step, parameters: &parameters };
        recipe::fill(simd, &inputs, &mut Column::over(&mut column, levels), &mut room);
        scatter_columns(&column, out);
    }
}

/// From `values[atmospheres, the step's parameters]`.
pub fn columns(step: &Step, values: &[f64]) -> Result<Vec<f64>> {
    let count_of = |name: &str| step.tables.get(name).values.len();
    let length = column::length(count_of("molar_masses"), count_of("log_bars"));
    let mut out = vec![0.0; values.len() / step.slots.len() * length];
    let tasks = values.chunks(ROWS_PER_TASK * step.slots.len()).zip(out.chunks_mut(ROWS_PER_TASK * length));
    parallel::for_each(tasks, |(values, out)| {
        dispatch!(best_level(), simd => columns_of(simd, step, values, length, out));
        Ok(())
    })?;
    Ok(out)
}

fn depths_of<S: Simd>(simd: S, tables: &Arrays, columns: &[f64], length: usize, out: &mut [f64]) {
    let levels = tables.get("bars").values.len();
    let mut column = zeros(simd, length);
    let mut room = zeros(simd, transit::room(tables));
    let mut depths = zeros(simd, WIDTH * transit::blocks(tables));
    for (rows, out) in columns.chunks(WIDTH * length).zip(out.chunks_mut(WIDTH * depths.len())) {
        gather_columns(rows, &mut column);
        transit::transit(simd, tables, &Column::over(&mut column, levels), &mut room, &mut depths);
        scatter_columns(&depths, out);
    }
}

/// From `columns[atmospheres, length]`.
pub fn depths(tables: &Arrays, columns: &[f64], length: usize) -> Result<Vec<f64>> {
    let wavelengths = WIDTH * transit::blocks(tables);
    let mut out = vec![0.0; columns.len() / length * wavelengths];
    let tasks = columns.chunks(ROWS_PER_TASK * length).zip(out.chunks_mut(ROWS_PER_TASK * wavelengths));
    parallel::for_each(tasks, |(columns, out)| {
        dispatch!(best_level(), simd => depths_of(simd, tables, columns, length, out));
        Ok(())
    })?;
    Ok(out)
}
