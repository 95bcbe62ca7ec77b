//! From the free parameters to a spectrum: the source, and then each term in turn.
//!
//! The spectrum may hold all of the data's bins, or the few from which the others follow.

use super::step::{Function, Inputs, Spectrum, Step};
use super::{sources, terms};
use crate::simd::{Simd, SimdBase, best_level, dispatch, simd};
use crate::single::*;
use crate::{Result, ensure};

/// A parameter that the sampler moves.
pub struct Free {
    pub slot: usize,
    /// The likelihood is zero outside `low` to `high`.
    pub low: f64,
    pub high: f64,
    /// Lower values act as this one, which gives a term's absence a share of the prior.
    pub floor: f32,
}

pub struct Predictor {
    pub steps: Vec<Step>,
    pub bins: usize,
    pub baseline: f64,
    /// The whole parameter vector, with the values of those that are fixed.
    pub fixed: Vec<f32>,
    pub free: Vec<Free>,
}

/// One spectrum in each lane, and what led to it.
pub struct Prediction<S: Simd> {
    points: Vec<Lanes<S>>,
    pub parameters: Vec<Lanes<S>>,
    functions: Vec<Function<S>>,
    pub spectrum: Spectrum<S>,
}

fn function_of<S: Simd>(_: S, step: &Step) -> Option<Function<S>> {
    sources::function_of(&step.name).or_else(|| terms::function_of(&step.name))
}

impl<S: Simd> Prediction<S> {
    pub fn new(simd: S, predictor: &Predictor) -> Self {
        let zero = splat(simd, 0.0);
        Self {
            points: zeros(simd, predictor.free.len()),
            parameters: predictor.fixed.iter().map(|&value| splat(simd, value)).collect(),
            functions: predictor.steps.iter().filter_map(|step| function_of(simd, step)).collect(),
            spectrum: Spectrum {
                depths: zeros(simd, predictor.bins),
                baseline: predictor.baseline as f32,
                mean: zero,
                spread: zero,
                log_prior: zero,
                scratch: Vec::new(),
            },
        }
    }
}

impl Predictor {
    pub fn check(&self) -> Result<()> {
        ensure!(self.bins > 0, "a spectrum needs a bin");
        for step in &self.steps {
            let exists = dispatch!(best_level(), simd => function_of(simd, step).is_some());
            ensure!(exists, "no source or term has a Rust function named {}", step.name);
            ensure!(step.slots.iter().all(|&(_, slot)| slot < self.fixed.len()), "a parameter has no slot");
        }
        Ok(())
    }

    pub fn dimensions(&self) -> usize {
        self.free.len()
    }

    /// Of `points[n, dimensions]`, `count` rows from `first` on. There may be no dimension at all.
    pub fn rows<'a>(&self, points: &'a [f64], first: usize, count: usize) -> &'a [f64] {
        &points[first * self.dimensions()..][..count * self.dimensions()]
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

    /// Predicts the spectrum of each of `points[up to 16, dimensions]`.
    #[simd]
    pub fn predict_lanes<S: Simd>(&self, simd: S, points: &[f64], out: &mut Prediction<S>) {
        if !self.free.is_empty() {
            gather_columns(points, &mut out.points);
        }
        for (&value, free) in out.points.iter().zip(&self.free) {
            out.parameters[free.slot] = value.max(free.floor).min(free.high as f32);
        }
        for (step, function) in self.steps.iter().zip(&out.functions) {
            function(simd, &Inputs { step, parameters: &out.parameters }, &mut out.spectrum);
        }
    }

    /// Writes whole depths to `spectra[points, bins]`.
    #[simd]
    pub fn predict<S: Simd>(&self, simd: S, points: &[f64], spectra: &mut [f64]) {
        let mut prediction = Prediction::new(simd, self);
        for (block, spectra) in spectra.chunks_mut(WIDTH * self.bins).enumerate() {
            let rows = self.rows(points, block * WIDTH, spectra.len() / self.bins);
            self.predict_lanes(simd, rows, &mut prediction);
            scatter_columns(&prediction.spectrum.depths, spectra);
            spectra.iter_mut().for_each(|depth| *depth += self.baseline);
        }
    }
}
