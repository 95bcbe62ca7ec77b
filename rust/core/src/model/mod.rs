//! The fit's forward model and Gaussian likelihood, for one parameter vector in each SIMD lane.
//!
//! `tierra.fitting` builds the matrices and gives each parameter its slot in the vector.
//! docs/model.md has the maths.

pub mod covariance;
pub mod forward;
pub mod interpolation;
pub mod radial;
pub mod terms;

use crate::Result;
use crate::simd::{Simd, simd};
use crate::single::*;
use covariance::{Covariance, Misfit, Observation};
use forward::{Forward, Prediction};
use std::sync::Arc;

pub struct Model {
    pub forward: Arc<Forward>,
    pub covariance: Covariance,
}

/// The buffers of one thread, which are allocated once.
pub struct Workspace<S: Simd> {
    prediction: Prediction<S>,
    misfit: Misfit<S>,
}

/// What `Misfit` holds of the same names, as `[points, ...]`.
#[derive(Default)]
pub struct Parts {
    pub inverse_inflation: Vec<f64>,
    pub precisions: Vec<f64>,
    pub weighted: Vec<f64>,
    pub height_variances: Vec<f64>,
    pub band_weights: Vec<f64>,
}

fn append_rows<S: Simd>(columns: &[Lanes<S>], count: usize, rows: &mut Vec<f64>) {
    let start = rows.len();
    rows.resize(start + count * columns.len(), 0.0);
    scatter_columns(columns, &mut rows[start..]);
}

impl Model {
    pub fn new(forward: Arc<Forward>, covariance: Covariance) -> Result<Self> {
        covariance.check(forward.bins(), forward.fixed.len())?;
        Ok(Self { forward, covariance })
    }

    pub fn workspace<S: Simd>(&self, simd: S) -> Workspace<S> {
        Workspace {
            prediction: Prediction::new(simd, &self.forward),
            misfit: Misfit::new(simd, &self.covariance),
        }
    }

    /// Writes the log likelihood of each of `points[n, dimensions]`; with no observation, of a perfect fit.
    #[simd]
    pub fn log_likelihood<S: Simd>(
        &self,
        simd: S,
        observation: Option<&Observation>,
        points: &[f64],
        work: &mut Workspace<S>,
        out: &mut [f64],
    ) {
        let dimensions = self.forward.dimensions();
        for (points, out) in points.chunks(WIDTH * dimensions).zip(out.chunks_mut(WIDTH)) {
            self.forward.predict_lanes(simd, points, &mut work.prediction);
            let Prediction { spectrum, parameters, .. } = &work.prediction;
            let deviance =
                self.covariance.deviance(simd, observation, &spectrum.depths, parameters, &mut work.misfit);
            for (lane, (out, point)) in out.iter_mut().zip(points.chunks_exact(dimensions)).enumerate() {
                *out = self.covariance.log_constant - 0.5 * f64::from(deviance[lane])
                    + self.forward.penalty(point);
            }
        }
    }

    /// Returns what the likelihood leaves behind at each point, from which each bin's share follows.
    pub fn parts<S: Simd>(&self, simd: S, observation: &Observation, points: &[f64]) -> Parts {
        let mut work = self.workspace(simd);
        let mut parts = Parts::default();
        for points in points.chunks(WIDTH * self.forward.dimensions()) {
            self.log_likelihood(simd, Some(observation), points, &mut work, &mut [0.0; WIDTH]);
            let count = points.len() / self.forward.dimensions();
            append_rows(&work.misfit.inverse_inflation, count, &mut parts.inverse_inflation);
            append_rows(&work.misfit.precisions, count, &mut parts.precisions);
            append_rows(&work.misfit.weighted, count, &mut parts.weighted);
            append_rows(&work.misfit.height_variances, count, &mut parts.height_variances);
            append_rows(&work.misfit.band_weights, count, &mut parts.band_weights);
        }
        parts
    }
}
