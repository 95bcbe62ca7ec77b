//! A grid between its models: interpolated coefficients of a few principal components.
//!
//! The parameters are the axes, and then the wavelength shift if there is one. The arrays are:
//! - `ranks[3]`: how many coefficients enter times 1, the shift and its square. Together, the *features*.
//! - `basis[features, bins]`
//! - `moments[rows, features]`: the first row gives the mean over all the data's bins, and the others'
//!   squares sum to the variance.

use super::interpolation::Table;
use super::radial::Radial;
use crate::model::step::{Arrays, Inputs, Spectrum, room};
use crate::simd::{Simd, SimdFloat, simd};
use crate::single::*;

/// Keeps a flat spectrum's spread above zero.
const LEAST_VARIANCE: f32 = 1e-26;

struct Components {
    ranks: Vec<usize>,
    basis: Matrix,
    moments: Matrix,
}

impl Components {
    fn new(by_bin: &Arrays, tables: &Arrays) -> Self {
        let basis = by_bin.get("basis");
        let [features, bins] = basis.shape[..] else { panic!("the basis needs [features, bins]") };
        let transposed: Vec<f32> =
            (0..bins * features).map(|at| basis.values[at % features * bins + at / features]).collect();
        Self {
            ranks: tables.get("ranks").values.iter().map(|&rank| rank as usize).collect(),
            basis: Matrix::new(&transposed, features),
            moments: Matrix::new(&tables.get("moments").values, features),
        }
    }
}

/// Makes the spectrum of the coefficients that lie at the start of its scratch.
#[simd]
fn combine<S: Simd>(simd: S, inputs: &Inputs<S>, axes: usize, spectrum: &mut Spectrum<S>) {
    let components = inputs.step.by_bin.built(|by_bin| Components::new(by_bin, &inputs.step.tables));
    let count = components.basis.columns();
    let (features, moments) =
        room(simd, &mut spectrum.scratch, count + components.moments.rows()).split_at_mut(count);
    let shift = inputs.in_order().get(axes).copied().unwrap_or(splat(simd, 0.0));
    let mut power = shift;
    let mut filled = components.ranks[0];
    for &rank in &components.ranks[1..] {
        for at in 0..rank {
            features[filled + at] = features[at] * power;
        }
        power *= shift;
        filled += rank;
    }
    components.basis.product(simd, features, &mut spectrum.depths);
    components.moments.product(simd, features, moments);
    let mut variance = splat(simd, LEAST_VARIANCE);
    for &part in &moments[1..] {
        variance = part.mul_add(part, variance);
    }
    spectrum.mean = moments[0];
    spectrum.spread = variance.sqrt();
}

#[simd]
pub fn lattice<S: Simd>(simd: S, inputs: &Inputs<S>, spectrum: &mut Spectrum<S>) {
    let table = inputs.step.tables.built(Table::new);
    let channels = table.padded_channels();
    let (coefficients, weights) =
        room(simd, &mut spectrum.scratch, channels + table.corners()).split_at_mut(channels);
    table.interpolate(simd, inputs.in_order(), weights, coefficients);
    combine(simd, inputs, table.axes(), spectrum);
}

#[simd]
pub fn scattered<S: Simd>(simd: S, inputs: &Inputs<S>, spectrum: &mut Spectrum<S>) {
    let radial = inputs.step.tables.built(Radial::new);
    let channels = radial.channels();
    let (coefficients, scratch) =
        room(simd, &mut spectrum.scratch, channels + radial.scratch()).split_at_mut(channels);
    radial.interpolate(simd, inputs.in_order(), scratch, coefficients);
    combine(simd, inputs, radial.axes(), spectrum);
}
