//! From parameters to a spectrum. `tierra.fitting.sources` declares each one's parameters and arrays.

mod atmosphere;
mod grid;
mod interpolation;
mod radial;

use super::step::{Function, Inputs, Spectrum};
use crate::simd::{Simd, simd};
use crate::single::*;

pub fn function_of<S: Simd>(name: &str) -> Option<Function<S>> {
    Some(match name {
        "atmosphere" => atmosphere::atmosphere,
        "flat_line" => flat_line,
        "lattice" => grid::lattice,
        "scattered" => grid::scattered,
        _ => return None,
    })
}

#[simd]
fn flat_line<S: Simd>(simd: S, _: &Inputs<S>, spectrum: &mut Spectrum<S>) {
    spectrum.depths.fill(splat(simd, 0.0));
}
