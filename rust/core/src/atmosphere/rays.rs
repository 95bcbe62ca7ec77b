//! The radius of each level, and the gas along the ray that grazes it.
//!
//! Radii are in the planet's, and amounts of gas in amagat centimetres.

use super::column::Column;
use super::take;
use crate::model::step::Arrays;
use crate::simd::{Simd, SimdBase, SimdFloat, simd};
use crate::single::*;
use std::f32::consts::LN_10;

/// A gas at one bar and this temperature has a density of one amagat.
const AMAGAT_KELVIN: f32 = 269.578;
/// Further out than this, the gas is not bound to the planet. Such models only have to stay finite.
const LARGEST_RADIUS: f32 = 3.0;
/// Where the planet has its radius, unless a cloud is higher. `Transit` then moves it to where it belongs.
const REFERENCE_LOG_BAR: f32 = -3.0;

pub struct Rays<'a, S: Simd> {
    /// How many levels, from its lowest up, each ray has a path in.
    pub reach: usize,
    /// `[levels, reach]`: the gas along the ray, for each bar at its lowest point.
    pub paths: &'a mut [Lanes<S>],
    /// The same weighted by the density, for collisions, and for each bar squared.
    pub dense_paths: &'a mut [Lanes<S>],
    /// Each level's ring on the star, less what the cloud hides.
    pub rings: &'a mut [Lanes<S>],
    /// What the planet would hide if every level were opaque, less one.
    pub opaque_area: Lanes<S>,
}

pub fn room(tables: &Arrays) -> usize {
    tables.get("log_bars").values.len() * (2 * tables.get("ray_weights").shape[1] + 4)
}

/// The integral of the Catmull-Rom kernel up to `x`: a level's weight in an integral that ends `x` levels below.
#[inline(always)]
fn weight_above<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let near = x.abs().min(1.0);
    let far = x.abs().max(1.0).min(2.0);
    let inner = polynomial(near, [0.0, 1.0, 0.0, -5.0 / 6.0, 3.0 / 8.0]);
    let outer = polynomial(far, [-17.0 / 24.0, 2.0, -2.0, 5.0 / 6.0, -1.0 / 8.0]);
    (inner + outer).copysign(x) + 0.5
}

impl<'a, S: Simd> Rays<'a, S> {
    #[simd]
    pub fn new(simd: S, tables: &Arrays, column: &Column<S>, mut room: &'a mut [Lanes<S>]) -> Self {
        let log_bars = &tables.get("log_bars").values;
        let levels = log_bars.len();
        let step = log_bars[1] - log_bars[0];
        let [radius_cm, height_per_kelvin, _] = tables.get("planet").values[..] else {
            panic!("the planet has three values")
        };
        let [mass, log_cloud_top, clear, ..] = *column.scalars;
        let level_of = |log_bar: f32| (log_bar * LN_10 - log_bars[0]) / step;
        let cloud = log_cloud_top.mul_add(LN_10 / step, level_of(0.0)).min((levels - 1) as f32);
        let cloudy_reference = cloud.min(level_of(REFERENCE_LOG_BAR));
        let reference = (-cloudy_reference + level_of(REFERENCE_LOG_BAR)).mul_add(clear, cloudy_reference);

        // The scale heights that the levels would have at the planet's radius, and their geopotentials.
        let heights = take(&mut room, levels);
        let potentials = take(&mut room, levels);
        let mut at_reference = splat(simd, 0.0);
        for level in 0..levels {
            heights[level] = column.kelvins[level] * height_per_kelvin / (column.molar_masses[level] * mass);
            potentials[level] = splat(simd, 0.0);
            if level > 0 {
                let fall = (heights[level - 1] + heights[level]) * (step / 2.0);
                potentials[level] = potentials[level - 1] - fall;
                at_reference -= fall * (reference - (level - 1) as f32).max(0.0).min(1.0);
            }
        }
        let radii = take(&mut room, levels);
        let rings = take(&mut room, levels);
        let mut opaque_area = splat(simd, -1.0);
        for level in 0..levels {
            let radius = (at_reference - potentials[level] + 1.0).max(1.0 / LARGEST_RADIUS).recip();
            let ring = radius * radius * radius * heights[level] * if level == 0 { step } else { 2.0 * step };
            let when_clear = weight_above(splat(simd, (levels - 1 - level) as f32));
            let when_cloudy = weight_above(cloud - level as f32);
            radii[level] = radius;
            rings[level] = ring * (when_clear - when_cloudy).mul_add(clear, when_cloudy);
            opaque_area = ring.mul_add(when_clear, opaque_area);
        }
        opaque_area += radii[levels - 1] * radii[levels - 1];

        let weights = tables.get("ray_weights");
        let reach = weights.shape[1];
        let paths = take(&mut room, levels * reach);
        let dense_paths = take(&mut room, levels * reach);
        for lowest in 0..levels {
            for rise in 0..reach.min(lowest + 1) {
                let level = lowest - rise;
                let mean_height = match rise {
                    0 => heights[level],
                    _ => (potentials[level] - potentials[lowest]) * (1.0 / (rise as f32 * step)),
                };
                let (inner, outer) = (radii[lowest], radii[level]);
                let density = column.kelvins[level].recip() * AMAGAT_KELVIN;
                let slant = ((inner + outer) * inner * outer * mean_height).sqrt();
                let path = outer * outer * outer * heights[level] * density * (2.0 * radius_cm) / slant;
                paths[lowest * reach + rise] = path * weights.values[rise];
                dense_paths[lowest * reach + rise] = path * density * weights.values[reach + rise];
            }
        }
        Self { reach, paths, dense_paths, rings, opaque_area }
    }

    /// Sums a profile along the ray that grazes this level.
    #[inline(always)]
    pub fn along(&self, paths: &[Lanes<S>], lowest: usize, profile: &[Lanes<S>]) -> Lanes<S> {
        let mut sum = splat(profile[0].simd, 0.0);
        for (path, &value) in
            paths[lowest * self.reach..][..self.reach].iter().zip(profile[..=lowest].iter().rev())
        {
            sum = path.mul_add(value, sum);
        }
        sum
    }
}
