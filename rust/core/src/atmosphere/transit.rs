//! The transit depth at each of the model's wavelengths.
//!
//! The amounts of gas along the rays are found with one atmosphere in each lane. Each atmosphere then reads its
//! own rows of the tables, with one wavelength in each lane.

use super::column::Column;
use super::rays::{self, Rays};
use super::{Ruler, take};
use crate::model::step::Arrays;
use crate::simd::{Simd, SimdBase, SimdFloat, simd};
use crate::single::*;

/// A gas with less optical depth than this at every wavelength is passed over.
const NEGLIGIBLE: f32 = 1e-3;
/// Below a level that passes less light than this at every wavelength, all is dark.
const DARK: f32 = 1e-4;
const GRAMS_IN_AN_AMAGAT: f32 = 4.4615e-5;

type Row = [[f32; WIDTH]];

/// For each level's ray.
struct Amounts<'a, S: Simd> {
    /// The temperature node below, and the share of the way to the next.
    nodes: &'a mut [Lanes<S>],
    warmth: &'a mut [Lanes<S>],
    scatterers: &'a mut [Lanes<S>],
    haze: &'a mut [Lanes<S>],
    /// `[levels, continua]`
    continua: &'a mut [Lanes<S>],
    /// `[levels, gases]`, with the node of the table below each, and the weight of the next.
    gases: &'a mut [Lanes<S>],
    gas_nodes: &'a mut [Lanes<S>],
    gas_weights: &'a mut [Lanes<S>],
}

/// How many vectors a spectrum takes, with its wavelengths padded to whole ones.
pub fn blocks(tables: &Arrays) -> usize {
    tables.get("rayleigh").values.len() / WIDTH
}

pub fn room(tables: &Arrays) -> usize {
    let levels = tables.get("log_bars").values.len();
    let each_level = 5 + tables.get("continua").shape[0] + 3 * tables.get("slant").shape[0];
    rays::room(tables) + levels * each_level + (WIDTH + 2) * blocks(tables)
}

#[simd]
fn amounts<'a, S: Simd>(
    simd: S,
    tables: &Arrays,
    column: &Column<S>,
    rays: &Rays<S>,
    room: &mut &'a mut [Lanes<S>],
) -> Amounts<'a, S> {
    let levels = column.kelvins.len();
    let [gases, _, _, amount_nodes, _] = tables.get("slant").shape[..] else { panic!("slant has five axes") };
    let partners = tables.get("partners").values.as_chunks::<2>().0;
    let found = Amounts {
        nodes: take(room, levels),
        warmth: take(room, levels),
        scatterers: take(room, levels),
        haze: take(room, levels),
        continua: take(room, levels * partners.len()),
        gases: take(room, levels * gases),
        gas_nodes: take(room, levels * gases),
        gas_weights: take(room, levels * gases),
    };
    let profile = take(room, levels);
    let bars = &tables.get("bars").values;

    profile.fill(splat(simd, 1.0));
    let ruler = Ruler::covering(&tables.get("kelvins").values, column.kelvins);
    for (level, &bar) in bars.iter().enumerate() {
        let kelvin = rays.along(rays.paths, level, column.kelvins) / rays.along(rays.paths, level, profile);
        (found.nodes[level], found.warmth[level]) = ruler.place(kelvin);
        let grams = rays.along(rays.paths, level, column.molar_masses) * (bar * GRAMS_IN_AN_AMAGAT);
        found.haze[level] = grams * column.scalars[3];
    }

    profile.fill(splat(simd, 0.0));
    for (species, &strength) in tables.get("scattering").values.iter().enumerate() {
        for (sum, ratio) in profile.iter_mut().zip(column.of(species)) {
            *sum = ratio.mul_add(strength, *sum);
        }
    }
    for (level, &bar) in bars.iter().enumerate() {
        found.scatterers[level] = rays.along(rays.paths, level, profile) * bar;
    }

    for (continuum, &[first, second]) in partners.iter().enumerate() {
        profile.copy_from_slice(column.of(first as usize));
        let is_pair = second >= 0.0;
        if is_pair {
            for (product, &ratio) in profile.iter_mut().zip(column.of(second as usize)) {
                // The floor keeps two absent gases from a subnormal product, which is slow.
                *product = (*product * 1e12 * ratio).max(1e-12) * 1e-12;
            }
        }
        for (level, &bar) in bars.iter().enumerate() {
            found.continua[level * partners.len() + continuum] = match is_pair {
                true => rays.along(rays.dense_paths, level, profile) * (bar * bar),
                false => rays.along(rays.paths, level, profile) * bar,
            };
        }
    }

    let first_node = tables.get("least_log_amount").values[0];
    for gas in 0..gases {
        for (level, &bar) in bars.iter().enumerate() {
            let per_bar = rays.along(rays.paths, level, column.of(gas)).max(1e-20);
            let position = (ln(per_bar) - first_node).max(0.0).min((amount_nodes - 1) as f32);
            let below = position.floor().min((amount_nodes - 2) as f32);
            let share = position - below;
            let at = level * gases + gas;
            found.gases[at] = per_bar * bar;
            found.gas_nodes[at] = below;
            // Linear in 1 / sqrt(amount), which is exact both for thin lines and for their saturated wings.
            found.gas_weights[at] = (share * (-share + 1.0)).mul_add(0.2487, share);
        }
    }
    found
}

/// Adds a weighted sum of rows to the optical depths.
#[inline(always)]
fn add_rows<S: Simd, const N: usize>(simd: S, rows: [&Row; N], weights: [f32; N], depths: &mut [Lanes<S>]) {
    for block in 0..depths.len() {
        let mut sum = depths[block];
        for (row, &weight) in rows.iter().zip(&weights) {
            sum = load(simd, &row[block]).mul_add(weight, sum);
        }
        depths[block] = sum;
    }
}

/// Turns areas, above the planet's, into depths above the planet's that have a mean of zero.
///
/// Another reference radius adds one constant to every geopotential, and so to every 1 / radius.
#[inline(always)]
fn anchor<S: Simd>(simd: S, shares: &Row, planet_depth: f32, values: &mut [Lanes<S>]) {
    let mut mean = splat(simd, 0.0);
    let mut mean_square = splat(simd, 0.0);
    for (value, share) in values.iter_mut().zip(shares) {
        let radius = (*value + 1.0).max(1e-2).sqrt();
        *value = -*value / radius.mul_add(radius, radius);
        mean = value.mul_add(load(simd, share), mean);
        mean_square = (*value * *value).mul_add(load(simd, share), mean_square);
    }
    let mean = mean.reduce_sum();
    let shift = 1.5 * (mean_square.reduce_sum() - mean * mean) - mean;
    let mut excess = splat(simd, 0.0);
    for (value, share) in values.iter_mut().zip(shares) {
        let inverse = (*value + shift).max(-0.9);
        *value = -inverse * (inverse + 2.0) / ((inverse + 1.0) * (inverse + 1.0));
        excess = value.mul_add(load(simd, share), excess);
    }
    let excess = excess.reduce_sum();
    for value in values {
        *value = (*value - excess) * planet_depth;
    }
}

/// Writes `depths[wavelengths]`, above the planet's own and with one atmosphere in each lane.
#[simd]
pub fn transit<S: Simd>(
    simd: S,
    tables: &Arrays,
    column: &Column<S>,
    mut room: &mut [Lanes<S>],
    depths: &mut [Lanes<S>],
) {
    let rays = Rays::new(simd, tables, column, take(&mut room, rays::room(tables)));
    let amounts = amounts(simd, tables, column, &rays, &mut room);
    let blocks = blocks(tables);
    let rows_of = |name: &str| tables.get(name).values.as_chunks::<WIDTH>().0;
    let slant = rows_of("slant");
    let continua = rows_of("continua");
    let rayleigh = rows_of("rayleigh");
    let log_microns = rows_of("log_microns");
    let shares = rows_of("shares");
    let [gases, levels, temperatures, amount_nodes, _] = tables.get("slant").shape[..] else {
        panic!("slant has five axes")
    };
    let peaks = &tables.get("peaks").values[..];
    let continuum_count = tables.get("continua").shape[0];
    let optical = take(&mut room, blocks);
    let haze = take(&mut room, blocks);
    let by_atmosphere = take(&mut room, WIDTH * blocks);

    for (lane, areas) in by_atmosphere.chunks_exact_mut(blocks).enumerate() {
        for (haze, log_micron) in haze.iter_mut().zip(log_microns) {
            *haze = exp(load(simd, log_micron) * column.scalars[4][lane]);
        }
        areas.fill(splat(simd, rays.opaque_area[lane]));
        let seen = rays.rings.iter().rposition(|ring| ring[lane].abs() > 1e-8).map_or(0, |last| last + 1);
        for level in 0..seen {
            for ((depth, &haze), rayleigh) in optical.iter_mut().zip(&*haze).zip(rayleigh) {
                let scattered = load(simd, rayleigh) * amounts.scatterers[level][lane];
                *depth = haze.mul_add(amounts.haze[level][lane], scattered);
            }
            let node = amounts.nodes[level][lane] as u32 as usize;
            let warm = amounts.warmth[level][lane];
            let cool = 1.0 - warm;
            for continuum in 0..continuum_count {
                let amount = amounts.continua[level * continuum_count + continuum][lane];
                let rows = &continua[(continuum * temperatures + node) * blocks..][..2 * blocks];
                add_rows(simd, [&rows[..blocks], &rows[blocks..]], [amount * cool, amount * warm], optical);
            }
            for gas in 0..gases {
                let at = level * gases + gas;
                let amount = amounts.gases[at][lane];
                if amount * peaks[at] < NEGLIGIBLE {
                    continue;
                }
                let more = amount * amounts.gas_weights[at][lane];
                let less = amount - more;
                let row = ((gas * levels + level) * temperatures + node) * amount_nodes
                    + amounts.gas_nodes[at][lane] as u32 as usize;
                let cooler = &slant[row * blocks..][..2 * blocks];
                let warmer = &slant[(row + amount_nodes) * blocks..][..2 * blocks];
                let rows = [&cooler[..blocks], &cooler[blocks..], &warmer[..blocks], &warmer[blocks..]];
                add_rows(simd, rows, [less * cool, more * cool, less * warm, more * warm], optical);
            }
            let mut light = splat(simd, 0.0);
            for (area, &depth) in areas.iter_mut().zip(&*optical) {
                let passed = exp(-depth);
                *area = passed.mul_add(-rays.rings[level][lane], *area);
                light += passed;
            }
            if light.reduce_sum() < DARK {
                break;
            }
        }
        anchor(simd, shares, tables.get("planet").values[2], areas);
    }

    for (block, depths) in depths.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
        for (lane, row) in depths.iter_mut().enumerate() {
            *row = by_atmosphere[lane * blocks + block];
        }
        *depths = transpose(*depths);
    }
}
