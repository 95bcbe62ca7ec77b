//! From a k-table to what the transit reads: a gas's optical depth for each amount of it along a ray.

use crate::simd::{Select, Simd, SimdBase, SimdFloat, simd};
use crate::single::*;

/// Below this, 1 - exp(-x) and its inverse need their series.
const THIN: f32 = 0.03;
const LEAST_OPACITY: f32 = 1e-20;

/// How the model's wavelengths are made of a table's.
pub struct Cells<'a> {
    /// Of each g-point.
    pub weights: &'a [f32],
    /// Where each cell's parts begin in the two lists below, and then where the last ends.
    pub starts: &'a [usize],
    /// A wavelength of the table, and its share of the cell. A cell without any is clear.
    pub parts: &'a [usize],
    pub shares: &'a [f32],
}

/// From `opacities[wavelengths, g]`, writes `out[amounts, cells]`: -ln(mean transmission) / amount.
#[simd]
pub fn tabulate<S: Simd>(simd: S, opacities: &[f32], cells: &Cells, amounts: &[f32], out: &mut [f32]) {
    let points = cells.weights.len();
    let count = cells.starts.len() - 1;
    for (first, amounts) in amounts.chunks(WIDTH).enumerate() {
        let lanes = load_start(simd, amounts).max(amounts[0]);
        for cell in 0..count {
            let mut absorbed = splat(simd, 0.0);
            let mut passed = splat(simd, 0.0);
            for part in cells.starts[cell]..cells.starts[cell + 1] {
                for (&opacity, &weight) in opacities[cells.parts[part] * points..].iter().zip(cells.weights) {
                    let depth = lanes * opacity.max(LEAST_OPACITY);
                    let through = exp(-depth);
                    let series = depth * polynomial(depth.min(THIN), [1.0, -0.5, 1.0 / 6.0]);
                    let share = weight * cells.shares[part];
                    absorbed = depth.simd_lt(THIN).select(series, -through + 1.0).mul_add(share, absorbed);
                    passed = through.mul_add(share, passed);
                }
            }
            let series = absorbed * polynomial(absorbed, [1.0, 0.5, 1.0 / 3.0]);
            let opacity = absorbed.simd_lt(THIN).select(series, -ln(passed.max(1e-30))) / lanes;
            for node in 0..amounts.len() {
                out[(first * WIDTH + node) * count + cell] = opacity[node];
            }
        }
    }
}
