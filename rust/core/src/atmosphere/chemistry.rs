//! Chemical equilibrium, interpolated in its table.

use super::Ruler;
use super::column::Column;
use crate::model::step::Arrays;
use crate::simd::{Select, Simd, SimdBase, SimdFloat, simd};
use crate::single::*;

/// The table's corners in metallicity and C/O, around each lane's values.
pub struct Composition<'a, S: Simd> {
    /// `[metallicity, C/O, temperature, level, blocks]`: ln of the molar mass, and then of each mixing ratio.
    table: &'a [[f32; WIDTH]],
    log_kelvins: &'a [f32],
    levels: usize,
    blocks: usize,
    /// Where each corner's temperatures begin, and its weight.
    corners: [(Lanes<S>, Lanes<S>); 4],
}

impl<'a, S: Simd> Composition<'a, S> {
    #[inline(always)]
    pub fn new(tables: &'a Arrays, log_metallicity: Lanes<S>, carbon_to_oxygen: Lanes<S>) -> Self {
        let table = tables.get("equilibrium");
        let ratios = table.shape[1] as f32;
        let temperatures = table.shape[2] as f32;
        let log_ratio = ln(carbon_to_oxygen);
        let (row, down) = Ruler::covering(&tables.get("log_metallicities").values, &[log_metallicity])
            .place(log_metallicity);
        let (place, right) = Ruler::covering(&tables.get("log_ratios").values, &[log_ratio]).place(log_ratio);
        let first = row.mul_add(ratios, place) * temperatures;
        let up = -down + 1.0;
        let left = -right + 1.0;
        Self {
            table: table.values.as_chunks().0,
            log_kelvins: &tables.get("log_kelvins").values,
            levels: table.shape[3],
            blocks: table.shape[4] / WIDTH,
            corners: [
                (first, up * left),
                (first + temperatures, up * right),
                (first + ratios * temperatures, down * left),
                (first + (ratios + 1.0) * temperatures, down * right),
            ],
        }
    }

    /// Returns one block of the table's columns, with the species in the lanes turned into atmospheres.
    #[inline(always)]
    fn block(&self, simd: S, level: usize, block: usize, place: (Lanes<S>, Lanes<S>)) -> [Lanes<S>; WIDTH] {
        let stride = self.levels * self.blocks;
        let mut rows = [splat(simd, 0.0); WIDTH];
        for (lane, row) in rows.iter_mut().enumerate() {
            let mut cooler = splat(simd, 0.0);
            let mut warmer = splat(simd, 0.0);
            for (first, weight) in &self.corners {
                let at = (first[lane] + place.0[lane]) as u32 as usize * stride + level * self.blocks + block;
                cooler = load(simd, &self.table[at]).mul_add(weight[lane], cooler);
                warmer = load(simd, &self.table[at + stride]).mul_add(weight[lane], warmer);
            }
            *row = (warmer - cooler).mul_add(place.1[lane], cooler);
        }
        transpose(rows)
    }

    /// Sets each level to its own equilibrium.
    #[simd]
    pub fn settle(&self, simd: S, log_kelvins: &[Lanes<S>], column: &mut Column<S>) {
        let ruler = Ruler::covering(self.log_kelvins, log_kelvins);
        let count = 1 + column.ratios.len() / self.levels;
        for (level, &log_kelvin) in log_kelvins.iter().enumerate() {
            let place = ruler.place(log_kelvin);
            for block in 0..self.blocks {
                for (entry, logarithm) in (block * WIDTH..count).zip(self.block(simd, level, block, place)) {
                    match entry {
                        0 => column.molar_masses[level] = exp(logarithm),
                        _ => column.ratios[(entry - 1) * self.levels + level] = exp(logarithm),
                    }
                }
            }
        }
    }

    /// In each lane where `chosen` is 1, gives every level the gases that are in equilibrium at the deepest, at
    /// this temperature.
    #[simd]
    pub fn quench(
        &self,
        simd: S,
        kelvin: Lanes<S>,
        chosen: Lanes<S>,
        is_quenched: &[f32],
        column: &mut Column<S>,
    ) {
        let log_kelvin = ln(kelvin);
        let place = Ruler::covering(self.log_kelvins, &[log_kelvin]).place(log_kelvin);
        for block in 0..self.blocks {
            let logarithms = self.block(simd, self.levels - 1, block, place);
            for (entry, logarithm) in (block * WIDTH..=is_quenched.len()).zip(logarithms) {
                let profile = match entry {
                    0 => &mut *column.molar_masses,
                    _ if is_quenched[entry - 1] > 0.0 => {
                        &mut column.ratios[(entry - 1) * self.levels..][..self.levels]
                    }
                    _ => continue,
                };
                let deep = exp(logarithm);
                for value in profile {
                    *value = chosen.simd_gt(0.0).select(deep, *value);
                }
            }
        }
    }
}
