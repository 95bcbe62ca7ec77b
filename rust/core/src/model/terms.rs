//! What each term does to a spectrum. `tierra.fitting.terms` declares their parameters and arrays.

use super::step::{Function, Inputs, Spectrum};
use crate::simd::{Simd, SimdFloat, simd};
use crate::single::*;

pub fn function_of<S: Simd>(name: &str) -> Option<Function<S>> {
    Some(match name {
        "feature_scale" => feature_scale,
        "dilution" => dilution,
        "cloud" => cloud,
        "star" => star,
        "offsets" => offsets,
        _ => return None,
    })
}

impl<S: Simd> Spectrum<S> {
    #[inline(always)]
    fn stretch(&mut self, factor: Lanes<S>, offset: Lanes<S>) {
        for depth in &mut self.depths {
            *depth = depth.mul_add(factor, offset);
        }
        self.mean = self.mean.mul_add(factor, offset);
        self.spread *= factor;
    }
}

/// Stretches the features about the mean depth.
#[simd]
fn feature_scale<S: Simd>(_: S, inputs: &Inputs<S>, spectrum: &mut Spectrum<S>) {
    let scale = inputs.parameter("feature_scale");
    spectrum.stretch(scale, spectrum.mean * (-scale + 1.0));
}

/// Grey light that is not the star's makes the transit shallower.
#[simd]
fn dilution<S: Simd>(_: S, inputs: &Inputs<S>, spectrum: &mut Spectrum<S>) {
    let dilution = inputs.parameter("dilution");
    let share = (dilution + 1.0).recip();
    spectrum.stretch(share, dilution * share * -spectrum.baseline);
}

/// Adds an opacity: `h ln(exp(depth / h) + exp(floor / h))`, all in units of the spectrum's own spread.
#[simd]
fn cloud<S: Simd>(_: S, inputs: &Inputs<S>, spectrum: &mut Spectrum<S>) {
    let floor = inputs.parameter("cloud_level").mul_add(spectrum.spread, spectrum.mean);
    let height = inputs.parameter("cloud_softness") * spectrum.spread;
    let inverse_height = height.recip();
    let slope = inputs.parameter("haze_slope");
    for (depth, &log_wavelength) in spectrum.depths.iter_mut().zip(inputs.by_bin("log_wavelength")) {
        let log_opacity_ratio = (floor - *depth).mul_add(inverse_height, slope * -log_wavelength);
        *depth = softplus(log_opacity_ratio).mul_add(height, *depth);
    }
}

/// Where one lane reads the contrast table: a row's start, and its weight.
type WeightedRow = (usize, f32);

/// The two rows around a region's temperature, weighted by the area that it covers.
#[inline(always)]
fn region(knots: &[f32], bins: usize, area: f32, temperature: f32) -> [WeightedRow; 2] {
    let cell = crate::response::cell_of(knots, temperature);
    let hotter_area = area * (temperature - knots[cell]) / (knots[cell + 1] - knots[cell]);
    [(cell * bins, area - hotter_area), ((cell + 1) * bins, hotter_area)]
}

/// Unocculted spots and faculae change the flux that the planet's shadow is measured against.
///
/// Each visit has four parameters, the fraction and the temperature of each kind, and its own contrasts.
#[simd]
fn star<S: Simd>(simd: S, inputs: &Inputs<S>, spectrum: &mut Spectrum<S>) {
    let knots = inputs.table("temperatures");
    let bins = spectrum.depths.len();
    for (visit, own) in inputs.in_order().as_chunks::<4>().0.iter().enumerate() {
        let contrast = &inputs.by_bin("contrast")[visit * knots.len() * bins..];
        let kinds = [(own[0], own[1]), (own[2], own[3])];
        let rows: [_; WIDTH] = std::array::from_fn(|lane| {
            kinds.map(|(area, temperature)| region(knots, bins, area[lane], temperature[lane]))
        });
        for (block, depths) in spectrum.depths.chunks_mut(WIDTH).enumerate() {
            let mut by_lane = [splat(simd, 0.0); WIDTH];
            for (deficit, rows) in by_lane.iter_mut().zip(&rows) {
                for &(start, weight) in rows.as_flattened() {
                    *deficit = load_start(simd, &contrast[start + block * WIDTH..]).mul_add(weight, *deficit);
                }
            }
            for (depth, deficit) in depths.iter_mut().zip(transpose(by_lane)) {
                *depth = deficit.mul_add(spectrum.baseline, *depth) / (-deficit + 1.0);
            }
        }
    }
}

/// Each parameter, in the order of their slots, raises its own row of bins.
#[simd]
fn offsets<S: Simd>(_: S, inputs: &Inputs<S>, spectrum: &mut Spectrum<S>) {
    let rows = inputs.by_bin("steps").chunks(spectrum.depths.len());
    for (offset, steps) in inputs.in_order().iter().zip(rows) {
        for (depth, &step) in spectrum.depths.iter_mut().zip(steps) {
            *depth = offset.mul_add(step, *depth);
        }
    }
}
