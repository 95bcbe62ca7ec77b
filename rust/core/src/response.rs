//! The instrument's response: a Gaussian line-spread function and throughput weights.

use crate::{Result, ensure};
use std::f64::consts::{FRAC_1_SQRT_2, TAU};

const FWHM_PER_SIGMA: f64 = 2.354_820_045_030_949;
/// The line-spread function is cut here, where 6e-7 of it remains, and renormalised.
const REACH_IN_SIGMA: f64 = 5.0;
/// Nyquist sampling: model points needed in one full width at half maximum.
pub const POINTS_PER_FWHM: f64 = 2.0;

/// A piecewise-linear function of wavelength. One knot makes it a constant.
pub struct Curve {
    wavelength: Vec<f64>,
    value: Vec<f64>,
}

impl Curve {
    pub fn new(name: &str, wavelength: Vec<f64>, value: Vec<f64>) -> Result<Self> {
        ensure!(
            !value.is_empty() && wavelength.len() == value.len(),
            "the {name} needs one value for each wavelength"
        );
        ensure!(
            wavelength.iter().all(|w| w.is_finite()) && wavelength.is_sorted_by(|a, b| a < b),
            "the wavelengths of the {name} must be finite and increasing"
        );
        ensure!(
            value.iter().all(|v| v.is_finite() && *v >= 0.0),
            "the {name} must be finite and not negative"
        );
        Ok(Self { wavelength, value })
    }

    pub fn covers(&self, lower: f64, upper: f64) -> bool {
        let knots = &self.wavelength;
        knots.len() == 1 || (knots[0] <= lower && upper <= knots[knots.len() - 1])
    }

    pub fn at(&self, x: f64) -> f64 {
        if self.value.len() == 1 {
            return self.value[0];
        }
        let cell = cell_of(&self.wavelength, x);
        let fraction = (x - self.wavelength[cell]) / (self.wavelength[cell + 1] - self.wavelength[cell]);
        self.value[cell] + fraction * (self.value[cell + 1] - self.value[cell])
    }

    pub fn knots_between(&self, lower: f64, upper: f64) -> &[f64] {
        knots_between(&self.wavelength, lower, upper)
    }
}

#[derive(Default)]
pub struct Response {
    pub resolving_power: Option<Curve>,
    pub throughput: Option<Curve>,
}

/// The cell of ascending `knots` that holds `x`; the outer cells take what lies beyond.
#[inline(always)]
pub fn cell_of<T: PartialOrd + Copy>(knots: &[T], x: T) -> usize {
    knots.partition_point(|&knot| knot <= x).clamp(1, knots.len() - 1) - 1
}

pub fn knots_between(knots: &[f64], lower: f64, upper: f64) -> &[f64] {
    let first = knots.partition_point(|&knot| knot <= lower);
    &knots[first..knots.partition_point(|&knot| knot < upper).max(first)]
}

/// The line-spread function at one wavelength.
pub struct Gaussian {
    pub centre: f64,
    pub sigma: f64,
}

impl Gaussian {
    /// The width belongs to the detector's wavelength, and the centre is where that samples the model.
    pub fn new(wavelength: f64, shift: f64, resolving_power: f64) -> Self {
        Self { centre: wavelength + shift, sigma: wavelength / resolving_power / FWHM_PER_SIGMA }
    }

    pub fn span(&self) -> (f64, f64) {
        let reach = REACH_IN_SIGMA * self.sigma;
        (self.centre - reach, self.centre + reach)
    }

    /// The mass and first moment about the centre of everything below `x`.
    pub fn moments_below(&self, x: f64) -> (f64, f64) {
        let z = ((x - self.centre) / self.sigma).clamp(-REACH_IN_SIGMA, REACH_IN_SIGMA);
        (0.5 * libm::erfc(-z * FRAC_1_SQRT_2), -self.sigma * (-0.5 * z * z).exp() / TAU.sqrt())
    }
}
