//! What each term does to a spectrum. `tierra.fitting.terms` declares their parameters and arrays.

use crate::response::cell_of;
use crate::simd::*;

/// A term as Python declared it.
pub struct Term {
    pub name: String,
    pub slots: Vec<(String, usize)>,
    pub arrays: Vec<(String, Vec<f64>)>,
}

/// A term's arrays, and its parameters in each lane, by the names that Python gave them.
pub struct Inputs<'a, S: Simd> {
    pub term: &'a Term,
    pub parameters: &'a [Vector<S>],
}

pub type Transform<S> = fn(S, &Inputs<S>, &mut [Vector<S>]);

pub fn transform_of<S: Simd>(name: &str) -> Option<Transform<S>> {
    Some(match name {
        "feature_scale" => feature_scale,
        "dilution" => dilution,
        "cloud" => cloud,
        "star" => star,
        "offsets" => offsets,
        _ => return None,
    })
}

#[inline(always)]
fn named<'a, T>(entries: &'a [(String, T)], name: &str) -> &'a T {
    match entries.iter().find(|(key, _)| key == name) {
        Some((_, value)) => value,
        None => panic!("the term does not declare {name}"),
    }
}

impl<'a, S: Simd> Inputs<'a, S> {
    #[inline(always)]
    fn parameter(&self, name: &str) -> Vector<S> {
        self.parameters[*named(&self.term.slots, name)]
    }

    #[inline(always)]
    fn array(&self, name: &str) -> &'a [f64] {
        named(&self.term.arrays, name).as_slice()
    }
}

#[inline(always)]
fn mean_of<S: Simd>(simd: S, spectrum: &[Vector<S>]) -> Vector<S> {
    let mut sum = splat(simd, 0.0);
    for &depth in spectrum {
        sum += depth;
    }
    sum / spectrum.len() as f64
}

/// Stretches the features about the mean depth.
#[simd]
fn feature_scale<S: Simd>(simd: S, inputs: &Inputs<S>, spectrum: &mut [Vector<S>]) {
    let mean = mean_of(simd, spectrum);
    let scale = inputs.parameter("feature_scale");
    for depth in spectrum {
        *depth = (*depth - mean).mul_add(scale, mean);
    }
}

/// Grey light that is not the star's makes the transit shallower.
#[simd]
fn dilution<S: Simd>(_: S, inputs: &Inputs<S>, spectrum: &mut [Vector<S>]) {
    let share = (inputs.parameter("dilution") + 1.0).recip();
    for depth in spectrum {
        *depth *= share;
    }
}

/// Adds an opacity: `h ln(exp(depth / h) + exp(floor / h))`, all in units of the spectrum's own spread.
#[simd]
fn cloud<S: Simd>(simd: S, inputs: &Inputs<S>, spectrum: &mut [Vector<S>]) {
    let mean = mean_of(simd, spectrum);
    // The start keeps a flat spectrum's scale height above zero.
    let mut squares = splat(simd, 1e-30);
    for &depth in spectrum.iter() {
        squares = (depth - mean).mul_add(depth - mean, squares);
    }
    let spread = (squares / spectrum.len() as f64).sqrt();
    let floor = inputs.parameter("cloud_level").mul_add(spread, mean);
    let height = inputs.parameter("cloud_softness") * spread;
    let inverse_height = height.recip();
    let slope = inputs.parameter("haze_slope");
    for (depth, &log_wavelength) in spectrum.iter_mut().zip(inputs.array("log_wavelength")) {
        let log_opacity_ratio = (floor - *depth).mul_add(inverse_height, slope * -log_wavelength);
        *depth = softplus(log_opacity_ratio).mul_add(height, *depth);
    }
}

/// One row of a table for each lane, and its weight there.
struct WeightedRows<'a, S: Simd> {
    rows: [&'a [f64]; LANES],
    weight: Vector<S>,
}

/// The two rows of the contrast table around a region's temperature, weighted by the area that it covers.
#[inline(always)]
fn region<'a, S: Simd>(
    inputs: &Inputs<'a, S>,
    fraction: &str,
    temperature: &str,
) -> [WeightedRows<'a, S>; 2] {
    let knots = inputs.array("temperatures");
    let contrast = inputs.array("contrast");
    let bins = contrast.len() / knots.len();
    let temperature = inputs.parameter(temperature);
    let cells: [usize; LANES] = std::array::from_fn(|lane| cell_of(knots, temperature[lane]));
    let cooler = load(temperature.simd, &cells.map(|cell| knots[cell]));
    let hotter = load(temperature.simd, &cells.map(|cell| knots[cell + 1]));
    let area = inputs.parameter(fraction);
    let hotter_area = area * (temperature - cooler) / (hotter - cooler);
    [
        WeightedRows { rows: cells.map(|cell| &contrast[cell * bins..]), weight: area - hotter_area },
        WeightedRows { rows: cells.map(|cell| &contrast[(cell + 1) * bins..]), weight: hotter_area },
    ]
}

/// Unocculted spots and faculae change the flux that the planet's shadow is measured against.
#[simd]
fn star<S: Simd>(simd: S, inputs: &Inputs<S>, spectrum: &mut [Vector<S>]) {
    let regions = [
        region(inputs, "spot_fraction", "spot_temperature"),
        region(inputs, "facula_fraction", "facula_temperature"),
    ];
    for (block, depths) in spectrum.chunks_mut(LANES).enumerate() {
        let mut flux = [splat(simd, 1.0); LANES];
        let mut contrast = [splat(simd, 0.0); LANES];
        for part in regions.as_flattened() {
            let rows = part.rows.map(|row| &row[block * LANES..]);
            gather_columns(simd, rows, &mut contrast[..depths.len()]);
            for (flux, contrast) in flux.iter_mut().zip(contrast) {
                *flux -= contrast * part.weight;
            }
        }
        for (depth, flux) in depths.iter_mut().zip(flux) {
            *depth /= flux;
        }
    }
}

/// Each parameter, in the order of their slots, raises its own row of bins.
#[simd]
fn offsets<S: Simd>(_: S, inputs: &Inputs<S>, spectrum: &mut [Vector<S>]) {
    let rows = inputs.array("steps").chunks(spectrum.len());
    for ((_, slot), steps) in inputs.term.slots.iter().zip(rows) {
        for (depth, &step) in spectrum.iter_mut().zip(steps) {
            *depth = inputs.parameters[*slot].mul_add(step, *depth);
        }
    }
}
