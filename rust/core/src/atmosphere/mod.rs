//! A transmission spectrum from an atmosphere's parameters. docs/atmosphere.md has the physics.
//!
//! `tierra.atmosphere` builds the tables. Levels are even in ln(pressure), from the top down.

mod chemistry;
pub mod column;
pub mod many;
mod rays;
pub mod recipe;
pub mod slant;
pub mod transit;

use crate::simd::{Select, Simd, SimdBase};
use crate::single::*;

/// Where values lie among ascending nodes, which hold their end values beyond.
struct Ruler<'a> {
    nodes: &'a [f32],
    /// The intervals that any of the values can be in.
    first: usize,
    last: usize,
}

impl<'a> Ruler<'a> {
    #[inline(always)]
    fn covering<S: Simd>(nodes: &'a [f32], values: &[Lanes<S>]) -> Self {
        let mut least = values[0];
        let mut most = values[0];
        for &value in values {
            least = least.min(value);
            most = most.max(value);
        }
        let least = least.as_slice().iter().copied().fold(f32::MAX, f32::min);
        let most = most.as_slice().iter().copied().fold(f32::MIN, f32::max);
        let interval = |value: f32| nodes[1..nodes.len() - 1].partition_point(|&node| node <= value);
        Self { nodes, first: interval(least), last: interval(most) }
    }

    /// Returns the node below each value, and its share of the way to the next.
    #[inline(always)]
    fn place<S: Simd>(&self, value: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
        let mut below = splat(value.simd, self.first as f32);
        let mut share = splat(value.simd, 0.0);
        for at in self.first..=self.last {
            let is_above = value.simd_ge(self.nodes[at]);
            below = is_above.select(splat(value.simd, at as f32), below);
            share = is_above
                .select((value - self.nodes[at]) * (1.0 / (self.nodes[at + 1] - self.nodes[at])), share);
        }
        (below, share.min(1.0))
    }
}

#[inline(always)]
fn power_of_ten<S: Simd>(exponent: Lanes<S>) -> Lanes<S> {
    exp(exponent * std::f32::consts::LN_10)
}

/// Takes the next `count` values off some room to work in.
#[inline(always)]
fn take<'a, T>(room: &mut &'a mut [T], count: usize) -> &'a mut [T] {
    room.split_off_mut(..count).expect("the room was measured")
}
