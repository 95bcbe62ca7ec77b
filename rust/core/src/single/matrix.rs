//! A constant matrix, laid out to multiply sixteen vectors at once.

use super::{Lanes, WIDTH, splat};
use crate::simd::{Simd, SimdBase, SimdFloat, simd};

/// Rows whose sums fit in AVX2's registers. AVX-512 takes two such panels at once.
const PANEL: usize = 6;
const NEGLIGIBLE: f64 = 1e-25;

#[derive(Clone)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    /// `[panels, columns]`, with an even number of panels.
    values: Vec<[f32; PANEL]>,
    /// Each panel's first column that is not zero, so that a triangular matrix costs half.
    starts: Vec<usize>,
}

impl Matrix {
    /// From row-major values.
    pub fn new<T: Copy + Into<f64>>(row_major: &[T], columns: usize) -> Self {
        let rows = row_major.len() / columns.max(1);
        let panels = rows.div_ceil(PANEL).next_multiple_of(2);
        let mut values = vec![[0.0; PANEL]; panels * columns];
        let mut starts = vec![columns; panels];
        let wide = row_major.iter().map(|&value| -> f64 { value.into() });
        for (at, value) in wide.enumerate().filter(|(_, value)| value.abs() > NEGLIGIBLE) {
            let row = at / columns;
            let column = at % columns;
            values[row / PANEL * columns + column][row % PANEL] = value as f32;
            starts[row / PANEL] = starts[row / PANEL].min(column);
        }
        Self { rows, columns, values, starts }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    fn product_by<S: Simd, const PANELS: usize, const ADDS: bool>(
        &self,
        simd: S,
        vectors: &[Lanes<S>],
        out: &mut [Lanes<S>],
    ) {
        for (group, out) in out[..self.rows].chunks_mut(PANELS * PANEL).enumerate() {
            let first = group * PANELS;
            let start = self.starts[first].min(self.starts[first + PANELS - 1]);
            let vectors = &vectors[start..self.columns];
            let mut panels = [self.values.as_slice(); PANELS];
            for (at, panel) in panels.iter_mut().enumerate() {
                *panel = &panel[(first + at) * self.columns + start..][..vectors.len()];
            }
            let mut sums = [[splat(simd, 0.0); PANEL]; PANELS];
            for (column, &vector) in vectors.iter().enumerate() {
                for panel in 0..PANELS {
                    for row in 0..PANEL {
                        sums[panel][row] = vector.mul_add(panels[panel][column][row], sums[panel][row]);
                    }
                }
            }
            // A loop of fixed length lets the sums stay in registers.
            for row in 0..PANELS * PANEL {
                if let Some(out) = out.get_mut(row) {
                    let sum = sums[row / PANEL][row % PANEL];
                    *out = if ADDS { *out + sum } else { sum };
                }
            }
        }
    }

    #[inline(always)]
    fn product_into<S: Simd, const ADDS: bool>(&self, simd: S, vectors: &[Lanes<S>], out: &mut [Lanes<S>]) {
        if S::f32s::LEN == WIDTH {
            self.product_by::<S, 2, ADDS>(simd, vectors, out);
        } else {
            self.product_by::<S, 1, ADDS>(simd, vectors, out);
        }
    }

    /// `out = self vectors`, lane by lane.
    #[simd]
    pub fn product<S: Simd>(&self, simd: S, vectors: &[Lanes<S>], out: &mut [Lanes<S>]) {
        self.product_into::<S, false>(simd, vectors, out);
    }

    /// `out += self vectors`, lane by lane.
    #[simd]
    pub fn add_product<S: Simd>(&self, simd: S, vectors: &[Lanes<S>], out: &mut [Lanes<S>]) {
        self.product_into::<S, true>(simd, vectors, out);
    }
}
