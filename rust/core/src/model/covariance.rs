//! The Gaussian likelihood of a residual, with the offsets, the discrepancy and the band integrated out.
//!
//! For a whitened residual `r` and without a band,
//! `chi2 = |r|^2 - |removed r|^2 - sum((modes r)^2 (1 - precision))`, where a mode's precision is
//! `1 / (1 + amplitude^2 variance)`. A band adds one more direction, by the Sherman-Morrison formula.

use crate::simd::*;
use crate::{Result, ensure};

/// A product of this many variances cannot overflow, so they can share one logarithm.
const VARIANCES_PER_LOGARITHM: usize = 8;

pub struct Segment {
    /// Its bins less one, for the offset.
    pub freedom: f64,
    /// The slot of the logarithm of its error inflation, if it has one.
    pub inflation: Option<usize>,
}

/// At most one band is present, with a standard normal height.
pub struct Bands {
    /// `[bands, modes]`
    pub shapes: Vec<f64>,
    squared_shapes: Vec<f64>,
    pub probability: f64,
}

pub struct Covariance {
    pub segments: Vec<Segment>,
    pub segment_of_bin: Vec<usize>,
    pub inverse_sigma: Vec<f64>,
    /// `[bins, bins]`, or empty for independent errors.
    pub decorrelation: Vec<f64>,
    /// `[removed + modes, bins]`. Projections on the removed rows leave chi-square wholly.
    pub directions: Vec<f64>,
    /// `[modes]`: the discrepancy's variances at unit amplitude.
    pub variances: Vec<f64>,
    /// The slot of that amplitude, if there is one.
    pub amplitude: Option<usize>,
    pub bands: Bands,
    pub log_constant: f64,
}

/// One residual in each lane, in the terms of the covariance.
pub struct Misfit<S: Simd> {
    /// By segment.
    pub inverse_inflation: Vec<Vector<S>>,
    /// By bin, in units of the inflated errors.
    pub scaled: Vec<Vector<S>>,
    decorrelated: Vec<Vector<S>>,
    /// By direction.
    pub projections: Vec<Vector<S>>,
    /// By mode.
    pub precisions: Vec<Vector<S>>,
    weighted: Vec<Vector<S>>,
    /// By band: the posterior variance of its height.
    pub height_variances: Vec<Vector<S>>,
    /// By band, and last for none: the posterior probability, but for a common factor.
    pub band_weights: Vec<Vector<S>>,
}

impl Bands {
    pub fn new(shapes: Vec<f64>, probability: f64) -> Self {
        let squared_shapes = shapes.iter().map(|value| value * value).collect();
        Self { shapes, squared_shapes, probability }
    }
}

impl<S: Simd> Misfit<S> {
    pub fn new(simd: S, covariance: &Covariance) -> Self {
        let bins = covariance.bins();
        let modes = covariance.variances.len();
        let bands = covariance.bands.shapes.len() / modes.max(1);
        Self {
            inverse_inflation: zeros(simd, covariance.segments.len()),
            scaled: zeros(simd, bins),
            decorrelated: zeros(simd, bins),
            projections: zeros(simd, covariance.directions.len() / bins),
            precisions: zeros(simd, modes),
            weighted: zeros(simd, modes),
            height_variances: zeros(simd, bands),
            band_weights: vec![splat(simd, 1.0); bands + 1],
        }
    }
}

impl Covariance {
    pub fn bins(&self) -> usize {
        self.segment_of_bin.len()
    }

    /// How many of the directions are removed, and not modes.
    pub fn removed(&self) -> usize {
        self.directions.len() / self.bins() - self.variances.len()
    }

    pub fn check(&self, slots: usize) -> Result<()> {
        let bins = self.bins();
        let modes = self.variances.len();
        ensure!(bins > 0 && self.inverse_sigma.len() == bins, "each bin needs an error");
        ensure!(self.segment_of_bin.iter().all(|&at| at < self.segments.len()), "a bin has no segment");
        ensure!([0, bins * bins].contains(&self.decorrelation.len()), "the decorrelation must be square");
        ensure!(self.directions.len().is_multiple_of(bins), "each direction needs a value in each bin");
        ensure!(self.directions.len() / bins >= self.segments.len() + modes, "there are too few directions");
        ensure!(self.bands.shapes.len().is_multiple_of(modes), "each band needs a value for each mode");
        let mut used = self.segments.iter().filter_map(|segment| segment.inflation).chain(self.amplitude);
        ensure!(used.all(|slot| slot < slots), "a parameter has no slot");
        Ok(())
    }

    #[inline(always)]
    pub fn log_likelihood<S: Simd>(
        &self,
        simd: S,
        depth: &[f64],
        spectrum: &[Vector<S>],
        parameters: &[Vector<S>],
        misfit: &mut Misfit<S>,
    ) -> Vector<S> {
        // Each step returns its part of -2 ln(likelihood), and leaves in `misfit` what the next needs.
        let mut deviance = self.inflate(simd, parameters, misfit);
        deviance += self.project(simd, depth, spectrum, misfit);
        deviance += self.allow_discrepancy(simd, parameters, misfit);
        deviance += self.allow_band(simd, misfit);
        deviance.mul_add(-0.5, self.log_constant)
    }

    #[simd]
    fn inflate<S: Simd>(&self, simd: S, parameters: &[Vector<S>], misfit: &mut Misfit<S>) -> Vector<S> {
        let mut log_determinant = splat(simd, 0.0);
        for (segment, inverse) in self.segments.iter().zip(&mut misfit.inverse_inflation) {
            let log_inflation = segment.inflation.map_or(splat(simd, 0.0), |slot| parameters[slot]);
            *inverse = exp(-log_inflation);
            log_determinant = log_inflation.mul_add(2.0 * segment.freedom, log_determinant);
        }
        log_determinant
    }

    #[simd]
    fn project<S: Simd>(
        &self,
        simd: S,
        depth: &[f64],
        spectrum: &[Vector<S>],
        misfit: &mut Misfit<S>,
    ) -> Vector<S> {
        for (bin, (scaled, &model)) in misfit.scaled.iter_mut().zip(spectrum).enumerate() {
            let inverse_inflation = misfit.inverse_inflation[self.segment_of_bin[bin]];
            *scaled = (model - depth[bin]) * -self.inverse_sigma[bin] * inverse_inflation;
        }
        let white = if self.decorrelation.is_empty() {
            &misfit.scaled
        } else {
            multiply(simd, &self.decorrelation, &misfit.scaled, &mut misfit.decorrelated);
            &misfit.decorrelated
        };
        multiply(simd, &self.directions, white, &mut misfit.projections);
        sum_of_squares(simd, white) - sum_of_squares(simd, &misfit.projections[..self.removed()])
    }

    #[simd]
    fn allow_discrepancy<S: Simd>(
        &self,
        simd: S,
        parameters: &[Vector<S>],
        misfit: &mut Misfit<S>,
    ) -> Vector<S> {
        let amplitude = self.amplitude.map_or(splat(simd, 0.0), |slot| parameters[slot]);
        let squared_amplitude = amplitude * amplitude;
        let projections = &misfit.projections[self.removed()..];
        let mut change = splat(simd, 0.0);
        for (group, variances) in self.variances.chunks(VARIANCES_PER_LOGARITHM).enumerate() {
            let mut determinant = splat(simd, 1.0);
            for (mode, &variance) in (group * VARIANCES_PER_LOGARITHM..).zip(variances) {
                let total_variance = squared_amplitude.mul_add(variance, 1.0);
                misfit.precisions[mode] = splat(simd, 1.0) / total_variance;
                misfit.weighted[mode] = projections[mode] * misfit.precisions[mode];
                change = projections[mode].mul_add(misfit.weighted[mode] - projections[mode], change);
                determinant *= total_variance;
            }
            change += ln(determinant);
        }
        change
    }

    /// Sums over the bands, each with its height integrated out.
    #[simd]
    fn allow_band<S: Simd>(&self, simd: S, misfit: &mut Misfit<S>) -> Vector<S> {
        let count = misfit.height_variances.len();
        if count == 0 {
            return splat(simd, 0.0);
        }
        let (weights, none) = misfit.band_weights.split_at_mut(count);
        multiply(simd, &self.bands.squared_shapes, &misfit.precisions, &mut misfit.height_variances);
        multiply(simd, &self.bands.shapes, &misfit.weighted, weights);
        // Each overlap with the residual becomes the fall in chi-square, and then the band's weight.
        let mut largest_fall = splat(simd, 0.0);
        for (variance, overlap) in misfit.height_variances.iter_mut().zip(weights.iter_mut()) {
            *variance = (*variance + 1.0).recip();
            *overlap = *overlap * *overlap * *variance;
            largest_fall = largest_fall.max(*overlap);
        }
        none[0] = exp(largest_fall * -0.5) * (1.0 - self.bands.probability);
        let prior = self.bands.probability / count as f64;
        let mut total = none[0];
        for (variance, fall) in misfit.height_variances.iter().zip(weights) {
            *fall = exp((*fall - largest_fall) * 0.5) * variance.sqrt() * prior;
            total += *fall;
        }
        -largest_fall - ln(total) * 2.0
    }
}
