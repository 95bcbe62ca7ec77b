//! An atmosphere as a source: its spectrum at the model's wavelengths, averaged over the data's bins.

use crate::atmosphere::column::{self, Column};
use crate::atmosphere::{recipe, transit};
use crate::model::step::{Inputs, Spectrum, room};
use crate::simd::{Simd, SimdFloat, simd};
use crate::single::*;

#[simd]
pub fn atmosphere<S: Simd>(simd: S, inputs: &Inputs<S>, spectrum: &mut Spectrum<S>) {
    let tables = &inputs.step.tables;
    let levels = inputs.table("log_bars").len();
    let length = column::length(inputs.table("molar_masses").len(), levels);
    let wavelengths = WIDTH * transit::blocks(tables);
    let room = room(simd, &mut spectrum.scratch, 2 * length + wavelengths + transit::room(tables));
    let (values, room) = room.split_at_mut(length);
    let (depths, room) = room.split_at_mut(wavelengths);
    let mut column = Column::over(values, levels);
    spectrum.log_prior = recipe::fill(simd, inputs, &mut column, room);
    transit::transit(simd, tables, &column, room, depths);

    let (firsts, counts, weights) =
        (inputs.by_bin("first"), inputs.by_bin("count"), inputs.by_bin("weights"));
    for (bin, binned) in spectrum.depths.iter_mut().enumerate() {
        let mut sum = splat(simd, 0.0);
        for (part, depth) in depths[firsts[bin] as usize..][..counts[bin] as usize].iter().enumerate() {
            sum = depth.mul_add(weights[part * firsts.len() + bin], sum);
        }
        *binned = sum;
    }
}
