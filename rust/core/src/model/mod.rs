//! The fit's spectra and Gaussian likelihood, for one parameter vector in each SIMD lane.
//!
//! `tierra.fitting` builds the matrices and gives each parameter its slot in the vector.
//! docs/model.md has the maths.

pub mod covariance;
pub mod predictor;
mod sources;
pub mod step;
mod terms;
pub mod true_value;

use crate::Result;
use crate::simd::{Simd, simd};
use crate::single::*;
use covariance::{Covariance, Misfit, Observation};
use predictor::{Prediction, Predictor};
use std::sync::Arc;
use true_value::Link;

pub struct Model {
    pub predictor: Arc<Predictor>,
    pub covariance: Covariance,
}

/// The buffers of one thread, which are allocated once.
pub struct Workspace<S: Simd> {
    prediction: Prediction<S>,
    misfit: Misfit<S>,
    apparent: Vec<f64>,
}

/// What `Misfit` holds of the same names, as `[points, ...]`.
#[derive(Default)]
pub struct Parts {
    pub inverse_inflation: Vec<f64>,
    pub precisions: Vec<f64>,
    pub shared_offsets: Vec<f64>,
    pub height_variances: Vec<f64>,
    pub band_weights: Vec<f64>,
}

fn append_rows<S: Simd>(columns: &[Lanes<S>], count: usize, rows: &mut Vec<f64>) {
    let start = rows.len();
    rows.resize(start + count * columns.len(), 0.0);
    scatter_columns(columns, &mut rows[start..]);
}

impl Model {
    pub fn new(predictor: Arc<Predictor>, covariance: Covariance) -> Result<Self> {
        covariance.check(predictor.bins, predictor.fixed.len())?;
        Ok(Self { predictor, covariance })
    }

    pub fn workspace<S: Simd>(&self, simd: S) -> Workspace<S> {
        Workspace {
            prediction: Prediction::new(simd, &self.predictor),
            misfit: Misfit::new(simd, &self.covariance),
            apparent: Vec::new(),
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
        for (block, out) in out.chunks_mut(WIDTH).enumerate() {
            let points = self.predictor.rows(points, block * WIDTH, out.len());
            self.predictor.predict_lanes(simd, points, &mut work.prediction);
            let Prediction { spectrum, parameters, .. } = &work.prediction;
            let deviance =
                self.covariance.deviance(simd, observation, &spectrum.depths, parameters, &mut work.misfit);
            for (lane, out) in out.iter_mut().enumerate() {
                *out = self.covariance.log_constant - 0.5 * f64::from(deviance[lane])
                    + f64::from(spectrum.log_prior[lane])
                    + self.predictor.penalty(self.predictor.rows(points, lane, 1));
            }
        }
    }

    /// The same for points that end in one true value for each link.
    pub fn linked_log_likelihood<S: Simd>(
        &self,
        simd: S,
        observation: &Observation,
        links: &[Link],
        points: &[f64],
        work: &mut Workspace<S>,
        out: &mut [f64],
    ) {
        if links.is_empty() {
            return self.log_likelihood(simd, Some(observation), points, work, out);
        }
        let own = self.predictor.dimensions();
        let rows = points.chunks_exact(own + links.len());
        let mut apparent = std::mem::take(&mut work.apparent);
        apparent.clear();
        apparent.extend(rows.clone().flat_map(|point| &point[..own]));
        self.log_likelihood(simd, Some(observation), &apparent, work, out);
        work.apparent = apparent;
        for (point, out) in rows.zip(out) {
            for (link, &truth) in links.iter().zip(&point[own..]) {
                *out += link.log_density(point[link.apparent], truth);
            }
        }
    }

    /// Returns what the likelihood leaves behind at each of `count` points: the covariance there.
    pub fn parts<S: Simd>(&self, simd: S, observation: &Observation, points: &[f64], count: usize) -> Parts {
        let mut work = self.workspace(simd);
        let mut parts = Parts::default();
        for first in (0..count).step_by(WIDTH) {
            let lanes = WIDTH.min(count - first);
            let rows = self.predictor.rows(points, first, lanes);
            self.log_likelihood(simd, Some(observation), rows, &mut work, &mut [0.0; WIDTH][..lanes]);
            append_rows(&work.misfit.inverse_inflation, lanes, &mut parts.inverse_inflation);
            append_rows(&work.misfit.precisions, lanes, &mut parts.precisions);
            append_rows(&work.misfit.shared_offsets, lanes, &mut parts.shared_offsets);
            append_rows(&work.misfit.height_variances, lanes, &mut parts.height_variances);
            append_rows(&work.misfit.band_weights, lanes, &mut parts.band_weights);
        }
        parts
    }
}
