//! Each bin given all the others, from the parts that the likelihood leaves behind.
//!
//! Once a band is drawn, the whitened precision is `1 - sum(share d d') - b b'` over the directions `d`,
//! where `b` is that band. The share is 1 for a removed direction and `1 - precision` for a mode.

use super::Model;
use super::covariance::{Covariance, Misfit};
use crate::random::choose;
use crate::simd::*;
use crate::{Result, ensure};
use std::f64::consts::TAU;

/// A segment's only bin has no prediction at all, since its offset is free.
const SMALLEST_PRECISION: f64 = 1e-12;

/// The covariance's directions as the bins see them. Matrices are `[bins, directions]`.
pub struct BinView {
    /// The depths that a unit along each direction stands for.
    pub depths: Vec<f64>,
    /// Each direction's derivative by the scaled residuals.
    pub derivatives: Vec<f64>,
    /// `[bins, bins]`: the inverse of the errors' correlations, or empty if there are none.
    pub inverse_correlation: Vec<f64>,
}

/// Each is `[points, bins]`, but for the band.
pub struct Pointwise<'a> {
    /// The spectrum with its offsets.
    pub model: &'a mut [f64],
    /// The same, plus the expected discrepancy, band and interpolation error.
    pub corrected: &'a mut [f64],
    pub log_density: &'a mut [f64],
    /// The index after the last band means none.
    pub band: &'a mut [usize],
}

/// The precision's low-rank part, by direction.
struct Precision<S: Simd> {
    shares: Vec<Vector<S>>,
    band: Vec<Vector<S>>,
}

impl BinView {
    pub fn check(&self, model: &Model) -> Result<()> {
        let covariance = &model.covariance;
        let sizes = [self.depths.len(), self.derivatives.len()];
        ensure!(sizes == [covariance.directions.len(); 2], "each bin needs a value for each direction");
        ensure!(self.inverse_correlation.len() == covariance.decorrelation.len(), "the correlations differ");
        Ok(())
    }
}

/// Draws each lane's band from its conditional posterior.
#[simd]
fn draw_precision<S: Simd>(
    simd: S,
    covariance: &Covariance,
    misfit: &Misfit<S>,
    uniforms: &[f64],
    chosen: &mut [usize],
) -> Precision<S> {
    let removed = covariance.removed();
    let modes = misfit.precisions.len();
    let mut shares = vec![splat(simd, 1.0); removed + modes];
    for (share, &precision) in shares[removed..].iter_mut().zip(&misfit.precisions) {
        *share -= precision;
    }
    let mut band = zeros(simd, removed + modes);
    for (lane, (chosen, uniform)) in chosen.iter_mut().zip(uniforms).enumerate() {
        let weights = misfit.band_weights.iter().map(|weight| weight[lane]);
        *chosen = choose(weights.clone(), uniform * weights.sum::<f64>());
        let Some(variance) = misfit.height_variances.get(*chosen) else { continue };
        let shape = &covariance.bands.shapes[*chosen * modes..][..modes];
        for mode in 0..modes {
            band[removed + mode][lane] = shape[mode] * misfit.precisions[mode][lane] * variance[lane].sqrt();
        }
    }
    Precision { shares, band }
}

/// The part of the residual, by direction, that is not white noise.
#[simd]
fn explained<S: Simd>(simd: S, precision: &Precision<S>, projections: &[Vector<S>]) -> Vec<Vector<S>> {
    let mut height = splat(simd, 0.0);
    for (&band, &projection) in precision.band.iter().zip(projections) {
        height = band.mul_add(projection, height);
    }
    let mut parts = projections.to_vec();
    for (direction, part) in parts.iter_mut().enumerate() {
        *part = part.mul_add(precision.shares[direction], precision.band[direction] * height);
    }
    parts
}

impl Model {
    /// The spectrum plus a sum of directions.
    #[simd]
    fn with_directions<S: Simd>(
        &self,
        simd: S,
        view: &BinView,
        amounts: &[Vector<S>],
        work: &super::Workspace<S>,
    ) -> Vec<Vector<S>> {
        let mut depths = zeros(simd, self.bins());
        multiply(simd, &view.depths, amounts, &mut depths);
        for (bin, depth) in depths.iter_mut().enumerate() {
            let inverse_inflation = work.misfit.inverse_inflation[self.covariance.segment_of_bin[bin]];
            *depth = *depth / inverse_inflation + work.prediction.spectrum[bin];
        }
        depths
    }

    /// With `g = P r` for the precision `P`, a bin misses its prediction by `g / P_ii`, with variance `1 / P_ii`.
    #[simd]
    fn conditional_log_densities<S: Simd>(
        &self,
        simd: S,
        view: &BinView,
        precision: &Precision<S>,
        explained: &[Vector<S>],
        misfit: &Misfit<S>,
    ) -> Vec<Vector<S>> {
        let bins = self.bins();
        let mut pulls = misfit.scaled.clone();
        if !view.inverse_correlation.is_empty() {
            multiply(simd, &view.inverse_correlation, &misfit.scaled, &mut pulls);
        }
        let mut log_densities = zeros(simd, bins);
        for (bin, derivatives) in view.derivatives.chunks(explained.len()).enumerate() {
            let mut pull = pulls[bin];
            let mut band = splat(simd, 0.0);
            let mut diagonal =
                splat(simd, view.inverse_correlation.get(bin * bins + bin).map_or(1.0, |own| *own));
            for (direction, &derivative) in derivatives.iter().enumerate() {
                pull = explained[direction].mul_add(-derivative, pull);
                band = precision.band[direction].mul_add(derivative, band);
                diagonal = precision.shares[direction].mul_add(-derivative * derivative, diagonal);
            }
            let diagonal = (diagonal - band * band).max(SMALLEST_PRECISION);
            let inverse_inflation = misfit.inverse_inflation[self.covariance.segment_of_bin[bin]];
            let inverse_error = inverse_inflation * self.covariance.inverse_sigma[bin];
            log_densities[bin] =
                (ln(diagonal * inverse_error * inverse_error / TAU) - pull * pull / diagonal) * 0.5;
        }
        log_densities
    }

    /// Fills `out` for up to one point in each lane. Each point's uniform draw picks its band.
    #[simd]
    pub fn pointwise<S: Simd>(
        &self,
        simd: S,
        view: &BinView,
        depth: &[f64],
        points: &[f64],
        uniforms: &[f64],
        out: Pointwise,
    ) {
        let mut work = self.workspace(simd);
        self.evaluate(simd, depth, points, &mut work);
        let misfit = &work.misfit;
        let precision = draw_precision(simd, &self.covariance, misfit, uniforms, out.band);
        let explained = explained(simd, &precision, &misfit.projections);
        let mut offsets = explained.clone();
        offsets[self.covariance.segments.len()..].fill(splat(simd, 0.0));

        scatter_columns(&self.with_directions(simd, view, &offsets, &work), out.model);
        scatter_columns(&self.with_directions(simd, view, &explained, &work), out.corrected);
        let log_densities = self.conditional_log_densities(simd, view, &precision, &explained, misfit);
        scatter_columns(&log_densities, out.log_density);
    }
}
