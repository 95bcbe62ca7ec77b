//! A short sketch of each spectrum whose distances never exceed the true ones.
//!
//! A sketch holds the coordinates on a few orthonormal directions and the length of the remainder.

use crate::simd::*;

/// Directions plus the remainder.
pub const SKETCH: usize = 12;
const SAMPLE: usize = 96;

#[inline(always)]
fn remove_component<S: Simd>(simd: S, vector: &mut [f64], direction: &[f64]) {
    let along = dot(simd, vector, direction);
    for (value, unit) in vector.iter_mut().zip(direction) {
        *value -= along * unit;
    }
}

/// Orthonormal `[SKETCH - 1, bins]`, by pivoted Gram-Schmidt on a sample of the templates.
#[simd]
pub fn find_basis<S: Simd>(simd: S, templates: &[f64], bins: usize) -> Vec<f64> {
    let count = templates.len() / bins;
    let mut sample = Vec::new();
    for pick in 0..SAMPLE {
        // Golden-ratio steps do not fall into step with a grid's axes.
        let index = ((pick as f64 * 0.618_033_988_749_895).fract() * count as f64) as usize;
        sample.extend(&templates[index * bins..][..bins]);
    }
    let mut directions = vec![0.0; (SKETCH - 1) * bins];
    let mut negligible = 0.0;
    for rank in 0..SKETCH - 1 {
        let (found, rest) = directions.split_at_mut(rank * bins);
        let direction = &mut rest[..bins];
        let mut longest = negligible;
        for row in sample.chunks_exact(bins) {
            let length = dot(simd, row, row);
            if length > longest {
                longest = length;
                direction.copy_from_slice(row);
            }
        }
        if longest <= negligible.max(1e-100) {
            direction.fill(0.0);
            break;
        }
        negligible = f64::max(negligible, 1e-12 * longest);
        for earlier in found.chunks_exact(bins) {
            remove_component(simd, direction, earlier);
        }
        let scale = dot(simd, direction, direction).sqrt().recip();
        direction.iter_mut().for_each(|value| *value *= scale);
        for row in sample.chunks_exact_mut(bins) {
            remove_component(simd, row, direction);
        }
    }
    directions
}

/// Sketches one point in each lane. A scaled point has the scaled sketch.
#[simd]
pub fn sketch<S: Simd>(simd: S, basis: &[f64], points: &[Vector<S>]) -> [Vector<S>; SKETCH] {
    let mut sketch = [splat(simd, 0.0); SKETCH];
    let mut remainder = splat(simd, 0.0);
    for value in points {
        remainder = value.mul_add(*value, remainder);
    }
    multiply(simd, basis, points, &mut sketch[..SKETCH - 1]);
    for coordinate in &sketch[..SKETCH - 1] {
        remainder -= *coordinate * *coordinate;
    }
    sketch[SKETCH - 1] = remainder.max(0.0).sqrt();
    sketch
}

/// Orders points so that each run of eight holds near neighbours, by splitting the widest coordinate.
pub fn group_neighbours(sketches: &[[f64; SKETCH]], order: &mut [usize]) {
    if order.len() <= LANES {
        return;
    }
    const LEADING: usize = 6;
    let mut low = [f64::INFINITY; LEADING];
    let mut high = [f64::NEG_INFINITY; LEADING];
    for &point in order.iter().step_by(order.len().div_ceil(32)) {
        for (axis, &value) in sketches[point][..LEADING].iter().enumerate() {
            low[axis] = low[axis].min(value);
            high[axis] = high[axis].max(value);
        }
    }
    let axis = (0..LEADING).max_by(|&a, &b| (high[a] - low[a]).total_cmp(&(high[b] - low[b]))).unwrap_or(0);
    let half = (order.len() / 2).next_multiple_of(LANES);
    order.select_nth_unstable_by(half, |&a, &b| sketches[a][axis].total_cmp(&sketches[b][axis]));
    let (first, second) = order.split_at_mut(half);
    group_neighbours(sketches, first);
    group_neighbours(sketches, second);
}
