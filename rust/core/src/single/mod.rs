//! Sixteen single-precision lanes, in which the fit evaluates one point for each of the sampler's chains.

mod matrix;

use crate::simd::{Simd, SimdBase, SimdFloat};
use fearless_simd::f32x16;
pub use matrix::Matrix;
use std::f32::consts::{LN_2, LOG2_E, SQRT_2};

pub const WIDTH: usize = 16;
pub type Lanes<S> = f32x16<S>;

/// Adding this rounds a small float to an integer, which then sits in the low mantissa bits.
const ROUNDER: f32 = 12_582_912.0;
const LN_2_HIGH: f32 = 0.693_359_4;
const LN_2_LOW: f32 = -2.121_944_4e-4;
/// Smaller results would soon give subnormal products, which some CPUs take a hundred times longer over.
const LARGEST_EXPONENT: f32 = 60.0;

/// Sixteen values on one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Block(pub [f32; WIDTH]);

/// Values that begin on a cache line, so that no vector of them straddles two.
pub struct Aligned {
    padded: Vec<f32>,
    start: usize,
}

impl Aligned {
    pub fn new(values: impl ExactSizeIterator<Item = f32>) -> Self {
        let mut padded: Vec<f32> = Vec::with_capacity(values.len() + WIDTH);
        let start = padded.as_ptr().align_offset(align_of::<Block>()).min(WIDTH);
        padded.resize(start, 0.0);
        padded.extend(values);
        Self { padded, start }
    }
}

impl std::ops::Deref for Aligned {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &self.padded[self.start..]
    }
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> Lanes<S> {
    f32x16::splat(simd, value)
}

pub fn zeros<S: Simd>(simd: S, count: usize) -> Vec<Lanes<S>> {
    vec![splat(simd, 0.0); count]
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32; WIDTH]) -> Lanes<S> {
    f32x16::load_array_ref(simd, values)
}

/// The first sixteen values, or all of them and then zeros.
#[inline(always)]
pub fn load_start<S: Simd>(simd: S, values: &[f32]) -> Lanes<S> {
    if let Some(whole) = values.first_chunk() {
        return load(simd, whole);
    }
    let mut padded = [0.0; WIDTH];
    padded[..values.len()].copy_from_slice(values);
    load(simd, &padded)
}

pub fn narrowed(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}

#[inline(always)]
pub fn polynomial<S: Simd, const N: usize>(x: Lanes<S>, ascending: [f32; N]) -> Lanes<S> {
    let mut sum = splat(x.simd, ascending[N - 1]);
    for power in (0..N - 1).rev() {
        sum = sum.mul_add(x, ascending[power]);
    }
    sum
}

/// `e^x`, with `x` clamped to +-60.
#[inline(always)]
pub fn exp<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    const SERIES: [f32; 7] = [1.0, 1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0];
    let x = x.max(-LARGEST_EXPONENT).min(LARGEST_EXPONENT);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let power = rounded - ROUNDER;
    let reduced = power.mul_add(-LN_2_LOW, power.mul_add(-LN_2_HIGH, x));
    f32x16::from_bits(polynomial(reduced, SERIES).to_bits() + (rounded.to_bits() << 23))
}

/// `ln((1 + s) / (1 - s))`, to 1e-7 for `|s|` up to a third.
#[inline(always)]
fn twice_atanh<S: Simd>(s: Lanes<S>) -> Lanes<S> {
    s * polynomial(s * s, [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0, 2.0 / 11.0])
}

/// `ln x` for positive normal `x`.
#[inline(always)]
pub fn ln<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    // Biased so that the mantissa lands in [1/sqrt 2, sqrt 2).
    let exponent = (x.to_bits() + (1f32.to_bits() - (SQRT_2 / 2.0).to_bits())) >> 23;
    let mantissa = f32x16::from_bits(x.to_bits() - (exponent << 23) + 1f32.to_bits());
    let power = f32x16::from_bits(exponent | ROUNDER.to_bits()) - (ROUNDER + 127.0);
    power.mul_add(LN_2, twice_atanh((mantissa - 1.0) / (mantissa + 1.0)))
}

/// `ln(1 + e^x)`, finite for every finite `x`.
#[inline(always)]
pub fn softplus<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let small = exp(-x.abs().min(LARGEST_EXPONENT / 2.0));
    x.max(0.0) + twice_atanh(small / (small + 2.0))
}

#[inline(always)]
pub fn transpose<S: Simd>(mut rows: [Lanes<S>; WIDTH]) -> [Lanes<S>; WIDTH] {
    for _ in 0..WIDTH.ilog2() {
        let old = rows;
        for i in 0..WIDTH / 2 {
            (rows[2 * i], rows[2 * i + 1]) = old[i].interleave(old[i + WIDTH / 2]);
        }
    }
    rows
}

/// Puts each row of `rows[up to 16, columns]` in a lane. The last repeats if there are fewer.
#[inline(always)]
pub fn gather_columns<S: Simd>(rows: &[f64], columns: &mut [Lanes<S>]) {
    let width = columns.len();
    let last = rows.len() / width - 1;
    for lane in 0..WIDTH {
        for (column, &value) in columns.iter_mut().zip(&rows[lane.min(last) * width..]) {
            column[lane] = value as f32;
        }
    }
}

/// The inverse of `gather_columns`, into as many rows as `rows` holds.
#[inline(always)]
pub fn scatter_columns<S: Simd>(columns: &[Lanes<S>], rows: &mut [f64]) {
    for (lane, row) in rows.chunks_mut(columns.len().max(1)).enumerate().take(WIDTH) {
        for (value, column) in row.iter_mut().zip(columns) {
            *value = column[lane].into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{Level, best_level, dispatch};

    fn check_functions<S: Simd>(simd: S) {
        for step in -5000..5000 {
            let single = step as f32 * 0.0113;
            let x = f64::from(single);
            let found = |function: fn(Lanes<S>) -> Lanes<S>, at: f32| f64::from(function(splat(simd, at))[0]);
            assert!((found(exp, single) / x.exp() - 1.0).abs() < 3e-7, "exp {x}");
            assert!((found(ln, single.exp()) - x).abs() < 2e-7 * (1.0 + x.abs()), "ln {x}");
            let exact = x.max(0.0) + (-x.abs()).exp().ln_1p();
            assert!((found(softplus, single) - exact).abs() < 3e-7 * (1.0 + exact), "softplus {x}");
        }
    }

    /// The matrix is triangular in part, and ends within a panel.
    fn check_product<S: Simd>(simd: S) {
        let value = |at: usize| if at % 19 + 3 < at / 19 { 0.0 } else { (at as f64).sin() };
        let values: Vec<f64> = (0..27 * 19).map(value).collect();
        let mut columns = zeros(simd, 19);
        gather_columns(&values, &mut columns);
        let mut products = zeros(simd, 27);
        Matrix::new(&values, 19).add_product(simd, &columns, &mut products);
        for (row, found) in values.chunks(19).zip(products) {
            let exact: f64 = row.iter().zip(&values[2 * 19..]).map(|(a, b)| a * b).sum();
            assert!((f64::from(found[2]) - exact).abs() < 1e-5);
        }
        let square: [Lanes<S>; WIDTH] = *columns.first_chunk().unwrap();
        assert_eq!(transpose(square)[3][11], square[11][3]);
    }

    #[test]
    fn vector_code_matches_scalar_code_on_the_best_and_the_baseline_instruction_set() {
        for level in [best_level(), Level::baseline()] {
            dispatch!(level, simd => check_functions(simd));
            dispatch!(level, simd => check_product(simd));
        }
    }
}
