//! From parameters to a spectrum: the interpolated grid, then each term in turn.
//!
//! The spectrum may hold all of the data's bins, or the few from which the others follow.

use super::interpolation::Table;
use super::radial::Radial;
use super::terms::{Inputs, Spectrum, Term, Transform, transform_of};
use crate::simd::{Simd, SimdBase, SimdFloat, simd};
use crate::single::*;
use crate::{Result, ensure};

/// The coefficients of the basis over the grid's axes, which hold the first slots.
pub enum Surface {
    Lattice(Table),
    Scattered(Radial),
}

/// A parameter that the sampler moves.
pub struct Free {
    pub slot: usize,
    /// The likelihood is zero outside `low` to `high`.
    pub low: f64,
    pub high: f64,
    /// Lower values act as this one, which gives a term's absence a share of the prior.
    pub floor: f32,
}

pub struct Forward {
    pub surface: Surface,
    /// How many coefficients enter times 1, the shift and its square.
    pub ranks: [usize; 3],
    /// `[bins, sum of ranks]`, for depths above `level`, whose digits single precision then keeps.
    pub basis: Matrix,
    /// Its first row gives the mean over all the data's bins. The others' squares sum to the variance.
    pub moments: Matrix,
    pub level: f64,
    /// The slot of the wavelength shift, if there is one.
    pub shift: Option<usize>,
    pub terms: Vec<Term>,
    /// The whole parameter vector, with the values of those that are fixed.
    pub fixed: Vec<f32>,
    pub free: Vec<Free>,
}

/// One spectrum in each lane, and the steps that led to it.
pub struct Prediction<S: Simd> {
    points: Vec<Lanes<S>>,
    pub parameters: Vec<Lanes<S>>,
    scratch: Vec<Lanes<S>>,
    coefficients: Vec<Lanes<S>>,
    /// The coefficients times each power of the shift.
    features: Vec<Lanes<S>>,
    moments: Vec<Lanes<S>>,
    transforms: Vec<Transform<S>>,
    pub spectrum: Spectrum<S>,
}

impl Surface {
    /// Its axes, the room that it works in, and the room that its result needs.
    fn sizes(&self) -> (usize, usize, usize) {
        match self {
            Self::Lattice(table) => (table.axes(), table.corners(), table.padded_channels()),
            Self::Scattered(radial) => (radial.axes(), radial.scratch(), radial.channels()),
        }
    }
}

impl<S: Simd> Prediction<S> {
    pub fn new(simd: S, forward: &Forward) -> Self {
        let transform = |term: &Term| {
            transform_of(&term.name).unwrap_or_else(|| panic!("terms.rs has no function for {}", term.name))
        };
        let (_, scratch, channels) = forward.surface.sizes();
        let zero = splat(simd, 0.0);
        Self {
            points: zeros(simd, forward.free.len()),
            parameters: forward.fixed.iter().map(|&value| splat(simd, value)).collect(),
            scratch: zeros(simd, scratch),
            coefficients: zeros(simd, channels),
            features: zeros(simd, forward.basis.columns()),
            moments: zeros(simd, forward.moments.rows()),
            transforms: forward.terms.iter().map(transform).collect(),
            spectrum: Spectrum {
                depths: zeros(simd, forward.bins()),
                level: forward.level as f32,
                mean: zero,
                spread: zero,
            },
        }
    }
}

impl Forward {
    pub fn check(&self) -> Result<()> {
        let (axes, _, channels) = self.surface.sizes();
        let features: usize = self.ranks.iter().sum();
        ensure!(self.ranks.iter().all(|&rank| rank <= channels), "the surface has too few coefficients");
        ensure!(
            self.basis.columns() == features && self.moments.columns() == features,
            "the basis has the wrong size"
        );
        ensure!(
            self.moments.rows() > 0 && !self.free.is_empty(),
            "a model needs a mean and a free parameter"
        );
        let of_terms = self.terms.iter().flat_map(|term| &term.slots).map(|(_, slot)| slot);
        let mut used = of_terms.chain(&self.shift).chain(self.free.iter().map(|free| &free.slot));
        ensure!(
            axes <= self.fixed.len() && used.all(|&slot| slot < self.fixed.len()),
            "a parameter has no slot"
        );
        Ok(())
    }

    pub fn bins(&self) -> usize {
        self.basis.rows()
    }

    pub fn dimensions(&self) -> usize {
        self.free.len()
    }

    /// Returns 0, -inf outside the limits, or NaN for NaN.
    #[inline(always)]
    pub fn penalty(&self, point: &[f64]) -> f64 {
        let mut inside = true;
        for (&value, free) in point.iter().zip(&self.free) {
            inside &= (value >= free.low) & (value <= free.high);
        }
        if inside { 0.0 } else { point.iter().sum::<f64>() * 0.0 + f64::NEG_INFINITY }
    }

    #[inline(always)]
    fn fill_features<S: Simd>(&self, simd: S, out: &mut Prediction<S>) {
        match &self.surface {
            Surface::Lattice(table) => {
                table.interpolate(simd, &out.parameters, &mut out.scratch, &mut out.coefficients)
            }
            Surface::Scattered(radial) => {
                radial.interpolate(simd, &out.parameters, &mut out.scratch, &mut out.coefficients)
            }
        }
        let shift = self.shift.map_or(splat(simd, 0.0), |slot| out.parameters[slot]);
        let mut power = splat(simd, 1.0);
        let mut filled = 0;
        for rank in self.ranks {
            for (feature, &coefficient) in out.features[filled..][..rank].iter_mut().zip(&out.coefficients) {
                *feature = coefficient * power;
            }
            power *= shift;
            filled += rank;
        }
    }

    /// Predicts the spectrum of each of `points[up to 16, dimensions]`.
    #[simd]
    pub fn predict_lanes<S: Simd>(&self, simd: S, points: &[f64], out: &mut Prediction<S>) {
        gather_columns(points, &mut out.points);
        for (&value, free) in out.points.iter().zip(&self.free) {
            out.parameters[free.slot] = value.max(free.floor).min(free.high as f32);
        }
        self.fill_features(simd, out);
        self.basis.product(simd, &out.features, &mut out.spectrum.depths);
        self.moments.product(simd, &out.features, &mut out.moments);
        // The start keeps a flat spectrum's spread above zero.
        let mut variance = splat(simd, 1e-26);
        for &part in &out.moments[1..] {
            variance = part.mul_add(part, variance);
        }
        out.spectrum.mean = out.moments[0];
        out.spectrum.spread = variance.sqrt();
        for (term, transform) in self.terms.iter().zip(&out.transforms) {
            transform(simd, &Inputs { term, parameters: &out.parameters }, &mut out.spectrum);
        }
    }

    /// Writes whole depths to `spectra[points, bins]`.
    #[simd]
    pub fn predict<S: Simd>(&self, simd: S, points: &[f64], spectra: &mut [f64]) {
        let mut prediction = Prediction::new(simd, self);
        let blocks = points.chunks(WIDTH * self.dimensions());
        for (points, spectra) in blocks.zip(spectra.chunks_mut(WIDTH * self.bins())) {
            self.predict_lanes(simd, points, &mut prediction);
            scatter_columns(&prediction.spectrum.depths, spectra);
            spectra.iter_mut().for_each(|depth| *depth += self.level);
        }
    }
}
