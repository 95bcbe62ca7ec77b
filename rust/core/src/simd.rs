//! Eight-lane vectors and the elementary functions that the kernels need on them.
//!
//! The width is the same on every CPU, so sums keep one order wherever they run.

pub use fearless_simd::prelude::*;
pub use fearless_simd::{Level, dispatch, f64x4, f64x8, u64x8};
pub use fearless_simd_macros::simd;
use std::f64::consts::{LN_2, LOG2_E, SQRT_2};
use std::sync::LazyLock;

pub const LANES: usize = 8;
pub type Vector<S> = f64x8<S>;

/// Adding this rounds a small float to an integer, which then sits in the low mantissa bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xffff_ffff);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

/// The best that this CPU has. `TIERRA_SIMD=avx2` holds a wider one to AVX2, to measure what most machines get.
pub fn best_level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        #[cfg(target_arch = "x86_64")]
        if std::env::var("TIERRA_SIMD").is_ok_and(|name| name == "avx2")
            && let Some(avx2) = Level::new().as_avx2()
        {
            return Level::Avx2(avx2);
        }
        Level::new()
    });
    *LEVEL
}

/// The instruction set that the kernels use on this CPU.
pub fn instruction_set() -> String {
    let level = format!("{:?}", best_level());
    level.split('(').next().unwrap_or_default().to_lowercase()
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f64) -> Vector<S> {
    f64x8::splat(simd, value)
}

pub fn zeros<S: Simd>(simd: S, count: usize) -> Vec<Vector<S>> {
    vec![splat(simd, 0.0); count]
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f64; LANES]) -> Vector<S> {
    f64x8::load_array_ref(simd, values)
}

/// Stores as many lanes as `out` has room for.
#[inline(always)]
pub fn store_lanes<S: Simd>(vector: Vector<S>, out: &mut [f64]) {
    out.copy_from_slice(&vector.as_slice()[..out.len()]);
}

/// Taylor coefficients `sign^k / (first + step k)!`.
pub const fn taylor<const N: usize>(first: usize, step: usize, sign: f64) -> [f64; N] {
    let mut coefficients = [0.0; N];
    let mut term = 1.0;
    let mut power = 0;
    let mut k = 0;
    while k < N {
        while power < first + step * k {
            power += 1;
            term /= power as f64;
        }
        coefficients[k] = term;
        term *= sign;
        k += 1;
    }
    coefficients
}

/// Evaluates ascending coefficients as even and odd chains, which halves the latency.
#[inline(always)]
pub fn polynomial<S: Simd, const N: usize>(x: Vector<S>, coefficients: &[f64; N]) -> Vector<S> {
    const { assert!(N.is_multiple_of(2)) };
    let square = x * x;
    let mut even = splat(x.simd, coefficients[N - 2]);
    let mut odd = splat(x.simd, coefficients[N - 1]);
    for pair in (0..N / 2 - 1).rev() {
        even = even.mul_add(square, coefficients[2 * pair]);
        odd = odd.mul_add(square, coefficients[2 * pair + 1]);
    }
    odd.mul_add(x, even)
}

/// `e^x`, with `x` clamped to +-700.
#[inline(always)]
pub fn exp<S: Simd>(x: Vector<S>) -> Vector<S> {
    const SERIES: [f64; 14] = taylor(0, 1, 1.0);
    let x = x.max(-700.0).min(700.0);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let power = rounded - ROUNDER;
    let reduced = power.mul_add(-LN_2_LOW, power.mul_add(-LN_2_HIGH, x));
    f64x8::from_bits(polynomial(reduced, &SERIES).to_bits() + (rounded.to_bits() << 52))
}

/// `2 atanh(s) = ln((1 + s) / (1 - s))` for `|s| < 0.18`.
#[inline(always)]
fn twice_atanh<S: Simd>(s: Vector<S>) -> Vector<S> {
    const SERIES: [f64; 10] = {
        let mut series = [0.0; 10];
        let mut k = 0;
        while k < 10 {
            series[k] = 2.0 / (2 * k + 1) as f64;
            k += 1;
        }
        series
    };
    s * polynomial(s * s, &SERIES)
}

/// `ln x` for positive normal `x`.
#[inline(always)]
pub fn ln<S: Simd>(x: Vector<S>) -> Vector<S> {
    // Biased so that the mantissa lands in [1/sqrt 2, sqrt 2).
    let exponent = (x.to_bits() + (1f64.to_bits() - (SQRT_2 / 2.0).to_bits())) >> 52;
    let mantissa = f64x8::from_bits(x.to_bits() - (exponent << 52) + 1f64.to_bits());
    let power = f64x8::from_bits(exponent | ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    power.mul_add(LN_2, twice_atanh((mantissa - 1.0) / (mantissa + 1.0)))
}

#[inline(always)]
fn transpose_quarter<S: Simd>([a, b, c, d]: [f64x4<S>; 4]) -> [f64x4<S>; 4] {
    let (ac_low, ac_high) = a.interleave(c);
    let (bd_low, bd_high) = b.interleave(d);
    let (first, second) = ac_low.interleave(bd_low);
    let (third, fourth) = ac_high.interleave(bd_high);
    [first, second, third, fourth]
}

#[inline(always)]
pub fn transpose<S: Simd>(mut rows: [Vector<S>; LANES]) -> [Vector<S>; LANES] {
    if S::f64s::LEN < LANES {
        // The whole square does not fit in a narrower CPU's registers, but each quarter does.
        let old = rows;
        for right in [false, true] {
            let mut halves = [old[0].split().0; LANES];
            for i in 0..LANES {
                halves[i] = if right { old[i].split().1 } else { old[i].split().0 };
            }
            let top = transpose_quarter([halves[0], halves[1], halves[2], halves[3]]);
            let bottom = transpose_quarter([halves[4], halves[5], halves[6], halves[7]]);
            for i in 0..4 {
                rows[4 * usize::from(right) + i] = top[i].combine(bottom[i]);
            }
        }
        return rows;
    }
    for _ in 0..3 {
        let old = rows;
        for i in 0..LANES / 2 {
            (rows[2 * i], rows[2 * i + 1]) = old[i].interleave(old[i + LANES / 2]);
        }
    }
    rows
}

/// Puts row `i` in lane `i`: `columns[j][i] = rows[i][j]`.
#[inline(always)]
pub fn gather_columns<S: Simd, T: Copy + Into<f64>>(simd: S, rows: [&[T]; LANES], columns: &mut [Vector<S>]) {
    let (blocks, rest) = columns.as_chunks_mut::<LANES>();
    for (index, block) in blocks.iter_mut().enumerate() {
        let mut square = [splat(simd, 0.0); LANES];
        for lane in 0..LANES {
            let part = &rows[lane][index * LANES..][..LANES];
            let mut widened = [0.0; LANES];
            for i in 0..LANES {
                widened[i] = part[i].into();
            }
            square[lane] = load(simd, &widened);
        }
        *block = transpose(square);
    }
    for (index, column) in rest.iter_mut().enumerate() {
        for lane in 0..LANES {
            column[lane] = rows[lane][blocks.len() * LANES + index].into();
        }
    }
}

/// The inverse of `gather_columns`, into as many rows as `rows` holds.
#[inline(always)]
pub fn scatter_columns<S: Simd>(columns: &[Vector<S>], rows: &mut [f64]) {
    let width = columns.len();
    let count = (rows.len() / width).min(LANES);
    let (blocks, rest) = columns.as_chunks::<LANES>();
    for (index, block) in blocks.iter().enumerate() {
        for (lane, row) in transpose(*block).iter().enumerate().take(count) {
            row.store_slice(&mut rows[lane * width + index * LANES..][..LANES]);
        }
    }
    for (index, column) in rest.iter().enumerate() {
        for lane in 0..count {
            rows[lane * width + blocks.len() * LANES + index] = column[lane];
        }
    }
}

/// The first eight rows of a matrix; the last repeats if there are fewer.
#[inline(always)]
pub fn lane_rows<T>(matrix: &[T], width: usize) -> [&[T]; LANES] {
    let last = matrix.len() / width - 1;
    std::array::from_fn(|lane| &matrix[lane.min(last) * width..][..width])
}

/// Two running values that take turns, so that a step need not wait for the one before it.
pub struct Alternating<S: Simd>(pub Vector<S>, pub Vector<S>);

impl<S: Simd> Alternating<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self(splat(simd, 0.0), splat(simd, 0.0))
    }

    #[inline(always)]
    pub fn add_product(&mut self, a: Vector<S>, b: Vector<S>) {
        *self = Self(self.1, a.mul_add(b, self.0));
    }

    #[inline(always)]
    pub fn keep_least(&mut self, value: Vector<S>) {
        *self = Self(self.1, self.0.min(value));
    }

    #[inline(always)]
    pub fn sum(self) -> Vector<S> {
        self.0 + self.1
    }
}

#[inline(always)]
pub fn sum_of_squares<S: Simd>(simd: S, values: &[Vector<S>]) -> Vector<S> {
    let mut squares = Alternating::zero(simd);
    for &value in values {
        squares.add_product(value, value);
    }
    squares.sum()
}

/// `sum((a - b)^2)` if `DISTANCE`, else `sum(a b)`.
#[inline(always)]
fn reduce_pairs<S: Simd, const DISTANCE: bool>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let (a_blocks, a_rest) = a.as_chunks::<LANES>();
    let (b_blocks, b_rest) = b[..a.len()].as_chunks::<LANES>();
    let mut products = Alternating::zero(simd);
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        let a = load(simd, a);
        let b = load(simd, b);
        let (a, b) = if DISTANCE { (a - b, a - b) } else { (a, b) };
        products.add_product(a, b);
    }
    let mut rest = 0.0;
    for (a, b) in a_rest.iter().zip(b_rest) {
        rest += if DISTANCE { (a - b) * (a - b) } else { a * b };
    }
    products.sum().reduce_sum() + rest
}

#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    reduce_pairs::<S, false>(simd, a, b)
}

#[inline(always)]
pub fn squared_distance<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    reduce_pairs::<S, true>(simd, a, b)
}

/// `out[k] = sum_j f(matrix[row(k)][j], columns[j])`, with `f` as in `reduce_pairs`.
#[inline(always)]
fn reduce_rows<S: Simd, const DISTANCE: bool, const ROWS: usize>(
    simd: S,
    matrix: &[f64],
    row: impl Fn(usize) -> usize,
    columns: &[Vector<S>],
    out: &mut [Vector<S>],
) {
    let width = columns.len();
    for (block, out) in out.chunks_mut(ROWS).enumerate() {
        let mut rows = [matrix; ROWS];
        for (i, slot) in rows.iter_mut().enumerate() {
            *slot = &matrix[row(block * ROWS + i.min(out.len() - 1)) * width..][..width];
        }
        let mut sums = [splat(simd, 0.0); ROWS];
        for (j, &column) in columns.iter().enumerate() {
            for i in 0..ROWS {
                let value = splat(simd, rows[i][j]);
                let (a, b) = if DISTANCE { (column - value, column - value) } else { (column, value) };
                sums[i] = a.mul_add(b, sums[i]);
            }
        }
        for i in 0..ROWS {
            if i < out.len() {
                out[i] = sums[i];
            }
        }
    }
}

/// Narrower CPUs hold fewer eight-lane sums in registers.
#[inline(always)]
fn reduce_rows_blocked<S: Simd, const DISTANCE: bool>(
    simd: S,
    matrix: &[f64],
    row: impl Fn(usize) -> usize,
    columns: &[Vector<S>],
    out: &mut [Vector<S>],
) {
    if S::f64s::LEN == LANES {
        reduce_rows::<S, DISTANCE, 8>(simd, matrix, row, columns, out);
    } else {
        reduce_rows::<S, DISTANCE, 6>(simd, matrix, row, columns, out);
    }
}

/// `out = matrix columns`, lane by lane, for a row-major matrix.
#[simd]
pub fn multiply<S: Simd>(simd: S, matrix: &[f64], columns: &[Vector<S>], out: &mut [Vector<S>]) {
    reduce_rows_blocked::<S, false>(simd, matrix, |k| k, columns, out);
}

/// The squared distance from each lane's point to the chosen rows of a matrix.
#[simd]
pub fn distances<S: Simd>(
    simd: S,
    matrix: &[f64],
    chosen: &[usize],
    points: &[Vector<S>],
    out: &mut [Vector<S>],
) {
    reduce_rows_blocked::<S, true>(simd, matrix, |k| chosen[k], points, &mut out[..chosen.len()]);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_functions<S: Simd>(simd: S) {
        for step in -6000..6000 {
            let x = f64::from(step) * 0.1137;
            assert!((exp(splat(simd, x))[0] / x.exp() - 1.0).abs() < 1e-15, "exp {x}");
            let y = x.exp();
            assert!((ln(splat(simd, y))[0] - y.ln()).abs() <= 1e-15 * x.abs(), "ln {y}");
        }
    }

    fn check_rows<S: Simd>(simd: S) {
        let matrix: Vec<f64> = (0..11 * 19).map(|i| f64::from(i).sin()).collect();
        let mut columns = vec![splat(simd, 0.0); 19];
        gather_columns(simd, lane_rows(&matrix, 19), &mut columns);
        let mut copy = vec![0.0; 5 * 19];
        scatter_columns(&columns, &mut copy);
        assert_eq!(copy, matrix[..5 * 19]);
        let mut products = [splat(simd, 0.0); 11];
        let mut apart = [splat(simd, 0.0); 11];
        multiply(simd, &matrix, &columns, &mut products);
        distances(simd, &matrix, &(0..11).collect::<Vec<_>>(), &columns, &mut apart);
        for (k, row) in matrix.chunks(19).enumerate() {
            let pairs = || row.iter().zip(&matrix[3 * 19..]);
            assert!((products[k][3] - pairs().map(|(a, b)| a * b).sum::<f64>()).abs() < 1e-13);
            assert!((apart[k][3] - pairs().map(|(a, b)| (a - b).powi(2)).sum::<f64>()).abs() < 1e-13);
        }
    }

    #[test]
    fn vector_code_matches_scalar_code_on_the_best_and_the_baseline_instruction_set() {
        for level in [best_level(), Level::baseline()] {
            dispatch!(level, simd => check_functions(simd));
            dispatch!(level, simd => check_rows(simd));
        }
    }
}
