//! A broken line that makes one coordinate's distribution nearly Gaussian.
//!
//! A parameter that may be absent has a plateau and a cliff. Few ellipsoids cannot fit that in many
//! coordinates at once, but they can once each coordinate is warped.

use crate::simd::{Select, Simd, SimdBase, SimdFloat};
use crate::single::*;

const KNOTS: usize = 7;
/// Normal scores, and the probability below each.
const SCORES: [f32; KNOTS] = [-2.0, -1.3, -0.65, 0.0, 0.65, 1.3, 2.0];
const SHARES: [f32; KNOTS] = [0.0228, 0.0968, 0.2578, 0.5, 0.7422, 0.9032, 0.9772];
/// No piece is steeper than the whole by more than this, however often the chains have stuck at one point.
const LARGEST_STEEPNESS: f32 = 8.0;

pub struct Warp {
    quantiles: [f32; KNOTS],
}

/// The value and the slope of the line through `from` and `to`, whose end pieces go on for ever.
#[inline(always)]
fn along<S: Simd>(x: Lanes<S>, from: &[f32; KNOTS], to: &[f32; KNOTS]) -> (Lanes<S>, Lanes<S>) {
    let mut value = x;
    let mut slope = x;
    for piece in 0..KNOTS - 1 {
        let own_slope = splat(x.simd, (to[piece + 1] - to[piece]) / (from[piece + 1] - from[piece]));
        let is_reached = x.simd_ge(if piece == 0 { f32::NEG_INFINITY } else { from[piece] });
        value = is_reached.select((x - from[piece]).mul_add(own_slope, to[piece]), value);
        slope = is_reached.select(own_slope, slope);
    }
    (value, slope)
}

impl Warp {
    pub fn fit(mut values: Vec<f32>) -> Self {
        let count = values.len() as f32;
        let mut quantiles =
            SHARES.map(|share| *values.select_nth_unstable_by((share * count) as usize, f32::total_cmp).1);
        let mean_run = (quantiles[KNOTS - 1] - quantiles[0]).max(0.1) / (KNOTS - 1) as f32;
        let least_run = (mean_run / LARGEST_STEEPNESS).max(1e-5 * quantiles[0].abs());
        for knot in 1..KNOTS {
            quantiles[knot] = quantiles[knot].max(quantiles[knot - 1] + least_run);
        }
        Self { quantiles }
    }

    /// Returns the score, and its derivative.
    #[inline(always)]
    pub fn score<S: Simd>(&self, raw: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
        along(raw, &self.quantiles, &SCORES)
    }

    #[inline(always)]
    pub fn raw<S: Simd>(&self, score: Lanes<S>) -> Lanes<S> {
        along(score, &SCORES, &self.quantiles).0
    }
}
