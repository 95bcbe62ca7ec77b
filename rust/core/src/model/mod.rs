//! The fit's forward model and Gaussian likelihood, for one parameter vector in each SIMD lane.
//!
//! `tierra.fitting` builds the matrices and gives each parameter its slot in the vector.
//! docs/model.md has the maths.

pub mod covariance;
pub mod forward;
pub mod interpolation;
pub mod pointwise;
pub mod terms;

use crate::simd::*;
use crate::{Result, ensure};
use covariance::{Covariance, Misfit};
use forward::{Forward, Prediction};

/// A parameter that the sampler moves.
pub struct Free {
    pub slot: usize,
    /// The likelihood is zero outside `low` to `high`.
    pub low: f64,
    pub high: f64,
    /// Lower values act as this one, which gives a term's absence a share of the prior.
    pub floor: f64,
}

pub struct Model {
    forward: Forward,
    covariance: Covariance,
    /// The whole parameter vector, with the values of those that are fixed.
    fixed: Vec<f64>,
    free: Vec<Free>,
}

/// The buffers of one thread, which are allocated once.
pub struct Workspace<S: Simd> {
    free: Vec<Vector<S>>,
    parameters: Vec<Vector<S>>,
    prediction: Prediction<S>,
    misfit: Misfit<S>,
}

impl Model {
    pub fn new(forward: Forward, covariance: Covariance, fixed: Vec<f64>, free: Vec<Free>) -> Result<Self> {
        forward.check(covariance.bins(), fixed.len())?;
        covariance.check(fixed.len())?;
        ensure!(!free.is_empty(), "a model needs a free parameter");
        ensure!(free.iter().all(|free| free.slot < fixed.len()), "a free parameter has no slot");
        Ok(Self { forward, covariance, fixed, free })
    }

    pub fn bins(&self) -> usize {
        self.covariance.bins()
    }

    pub fn dimensions(&self) -> usize {
        self.free.len()
    }

    pub fn workspace<S: Simd>(&self, simd: S) -> Workspace<S> {
        Workspace {
            free: zeros(simd, self.free.len()),
            parameters: self.fixed.iter().map(|&value| splat(simd, value)).collect(),
            prediction: Prediction::new(simd, &self.forward, self.bins()),
            misfit: Misfit::new(simd, &self.covariance),
        }
    }

    /// Predicts the spectra of one point in each lane. Returns 0, -inf outside the limits, or NaN for NaN.
    #[simd]
    fn predict_lanes<S: Simd>(&self, simd: S, points: &[f64], work: &mut Workspace<S>) -> Vector<S> {
        let mut penalty = splat(simd, 0.0);
        gather_columns(simd, lane_rows(points, self.free.len()), &mut work.free);
        for (&value, free) in work.free.iter().zip(&self.free) {
            let inside = value.simd_ge(free.low) & value.simd_le(free.high);
            work.parameters[free.slot] = inside.select(value, splat(simd, free.low)).max(free.floor);
            penalty += inside.select(splat(simd, 0.0), value * 0.0 + f64::NEG_INFINITY);
        }
        self.forward.predict(simd, &work.parameters, &mut work.prediction);
        penalty
    }

    /// Writes `spectra[points, bins]`.
    #[simd]
    pub fn predict<S: Simd>(&self, simd: S, points: &[f64], spectra: &mut [f64]) {
        let mut work = self.workspace(simd);
        let blocks = points.chunks(LANES * self.free.len());
        for (points, spectra) in blocks.zip(spectra.chunks_mut(LANES * self.bins())) {
            self.predict_lanes(simd, points, &mut work);
            scatter_columns(&work.prediction.spectrum, spectra);
        }
    }

    /// Returns the log likelihood of one point in each lane, and leaves its parts in `work`.
    #[inline(always)]
    fn evaluate<S: Simd>(
        &self,
        simd: S,
        depth: &[f64],
        points: &[f64],
        work: &mut Workspace<S>,
    ) -> Vector<S> {
        let penalty = self.predict_lanes(simd, points, work);
        let spectrum = &work.prediction.spectrum;
        penalty + self.covariance.log_likelihood(simd, depth, spectrum, &work.parameters, &mut work.misfit)
    }

    /// Writes the log likelihood of `depth` for each of `points[n, dimensions]`.
    #[simd]
    pub fn log_likelihood<S: Simd>(
        &self,
        simd: S,
        depth: &[f64],
        points: &[f64],
        work: &mut Workspace<S>,
        out: &mut [f64],
    ) {
        for (points, out) in points.chunks(LANES * self.free.len()).zip(out.chunks_mut(LANES)) {
            store_lanes(self.evaluate(simd, depth, points, work), out);
        }
    }
}
