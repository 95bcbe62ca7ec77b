//! The Gaussian likelihood of a residual, with the offsets, the discrepancy and the band integrated out.
//!
//! Python finds directions in which the whitened residual's covariance is diagonal. The first are *modes*,
//! of precision `1 / (1 + amplitude^2 variance)`, and the rest have a precision of 1. Without a band,
//! `chi2 = sum(precision projection^2)`. A band adds one more direction, by the Sherman-Morrison formula.
//!
//! Python projects out each offset that lies within one group. One that several groups share has a direction
//! that turns with their inflations, and is projected out here.

use crate::simd::{Simd, SimdBase, SimdFloat, simd};
use crate::single::*;
use crate::{Result, ensure};

/// A product of this many variances cannot overflow, so they can share one logarithm.
const VARIANCES_PER_LOGARITHM: usize = 3;

/// Bins that share an error inflation.
pub struct Group {
    /// Its bins less the offsets that are its alone.
    pub freedom: f32,
    /// The slot of the logarithm of its inflation, if it has one.
    pub inflation: Option<usize>,
}

/// At most one band is present, with a standard normal height.
pub struct Bands {
    /// `[bands, modes]`
    shapes: Matrix,
    /// `[bands, probed]`: a height's precision, less one, from the precisions of the `probed` modes. Those all
    /// follow the one amplitude, so a few stand for the rest.
    heights: Matrix,
    probed: Vec<usize>,
    probability: f32,
}

pub struct Covariance {
    pub groups: Vec<Group>,
    /// For each of the predictor's bins.
    pub group_of_bin: Vec<usize>,
    /// `[directions, bins]`: what those depths, over their inflation, add to the residual's projections.
    pub responses: Matrix,
    /// `[modes]`: the discrepancy's variances at unit amplitude.
    pub variances: Vec<f32>,
    /// The slot of that amplitude, if there is one.
    pub amplitude: Option<usize>,
    pub bands: Bands,
    /// For each offset that groups share, what a unit of it would add to an observation.
    pub shared_offsets: Vec<Observation>,
    pub log_constant: f64,
}

/// `[directions, groups]`: the projections of each group's observed depths, before inflation.
pub type Observation = Matrix;

/// One residual in each lane, in the terms of the covariance.
pub struct Misfit<S: Simd> {
    /// By group.
    pub inverse_inflation: Vec<Lanes<S>>,
    /// By bin: the model over its inflation.
    scaled: Vec<Lanes<S>>,
    /// By direction.
    projections: Vec<Lanes<S>>,
    /// By mode.
    pub precisions: Vec<Lanes<S>>,
    probed: Vec<Lanes<S>>,
    /// By mode: a projection times the precision.
    weighted: Vec<Lanes<S>>,
    /// `[offsets, directions]`: orthonormal under the precision.
    pub shared_offsets: Vec<Lanes<S>>,
    /// By band: the posterior variance of its height.
    pub height_variances: Vec<Lanes<S>>,
    /// By band, and last for none: the posterior probability, but for a common factor.
    pub band_weights: Vec<Lanes<S>>,
}

impl Bands {
    pub fn new(shapes: Matrix, heights: &[f64], probed: Vec<usize>, probability: f32) -> Result<Self> {
        ensure!(
            heights.len() == shapes.rows() * probed.len(),
            "each band needs a weight for each probed mode"
        );
        ensure!(probed.iter().all(|&mode| mode < shapes.columns()), "a probed mode does not exist");
        Ok(Self { shapes, heights: Matrix::new(heights, probed.len()), probed, probability })
    }
}

impl<S: Simd> Misfit<S> {
    pub fn new(simd: S, covariance: &Covariance) -> Self {
        let modes = covariance.variances.len();
        let bands = covariance.bands.shapes.rows();
        Self {
            inverse_inflation: zeros(simd, covariance.groups.len()),
            scaled: zeros(simd, covariance.responses.columns()),
            projections: zeros(simd, covariance.directions()),
            precisions: zeros(simd, modes),
            probed: zeros(simd, covariance.bands.probed.len()),
            weighted: zeros(simd, modes),
            shared_offsets: zeros(simd, covariance.shared_offsets.len() * covariance.directions()),
            height_variances: zeros(simd, bands),
            band_weights: vec![splat(simd, 1.0); bands + 1],
        }
    }
}

/// The product of two residuals under the precision, which is 1 beyond the modes.
#[inline(always)]
fn overlap<S: Simd>(simd: S, a: &[Lanes<S>], b: &[Lanes<S>], precisions: &[Lanes<S>]) -> Lanes<S> {
    let mut sum = splat(simd, 0.0);
    for ((&a, &b), &precision) in a.iter().zip(b).zip(precisions) {
        sum = (a * precision).mul_add(b, sum);
    }
    for (&a, &b) in a.iter().zip(b).skip(precisions.len()) {
        sum = a.mul_add(b, sum);
    }
    sum
}

#[inline(always)]
fn project_out<S: Simd>(simd: S, unit: &[Lanes<S>], from: &mut [Lanes<S>], precisions: &[Lanes<S>]) {
    let amount = overlap(simd, unit, from, precisions);
    for (value, &along) in from.iter_mut().zip(unit) {
        *value = along.mul_add(-amount, *value);
    }
}

#[inline(always)]
fn weigh<S: Simd>(projections: &[Lanes<S>], precisions: &[Lanes<S>], weighted: &mut [Lanes<S>]) {
    for ((weighted, &projection), &precision) in weighted.iter_mut().zip(projections).zip(precisions) {
        *weighted = projection * precision;
    }
}

impl Covariance {
    pub fn directions(&self) -> usize {
        self.responses.rows()
    }

    pub fn check(&self, bins: usize, slots: usize) -> Result<()> {
        ensure!(
            self.group_of_bin.len() == bins && self.responses.columns() == bins,
            "each bin needs a response"
        );
        ensure!(self.group_of_bin.iter().all(|&at| at < self.groups.len()), "a bin has no group");
        ensure!(self.directions() >= self.variances.len(), "there are too few directions");
        let mut used = self.groups.iter().filter_map(|group| group.inflation).chain(self.amplitude);
        ensure!(used.all(|slot| slot < slots), "a parameter has no slot");
        Ok(())
    }

    /// Returns -2 ln(likelihood), without the constant. With no observation, it is that of a perfect fit.
    #[inline(always)]
    pub fn deviance<S: Simd>(
        &self,
        simd: S,
        observation: Option<&Observation>,
        depths: &[Lanes<S>],
        parameters: &[Lanes<S>],
        misfit: &mut Misfit<S>,
    ) -> Lanes<S> {
        // Each step returns its part, and leaves in `misfit` what the next needs.
        let mut deviance = self.inflate(simd, parameters, misfit);
        match observation {
            Some(observation) => self.project(simd, observation, depths, misfit),
            None => misfit.projections.fill(splat(simd, 0.0)),
        }
        deviance += self.allow_discrepancy(simd, parameters, misfit);
        deviance += self.allow_shared_offsets(simd, misfit);
        deviance + self.chi2(simd, misfit) + self.allow_band(simd, misfit)
    }

    #[inline(always)]
    fn inflate<S: Simd>(&self, simd: S, parameters: &[Lanes<S>], misfit: &mut Misfit<S>) -> Lanes<S> {
        let mut log_determinant = splat(simd, 0.0);
        for (group, inverse) in self.groups.iter().zip(&mut misfit.inverse_inflation) {
            let log_inflation = group.inflation.map_or(splat(simd, 0.0), |slot| parameters[slot]);
            *inverse = exp(-log_inflation);
            log_determinant = log_inflation.mul_add(2.0 * group.freedom, log_determinant);
        }
        log_determinant
    }

    #[simd]
    fn project<S: Simd>(
        &self,
        simd: S,
        observation: &Observation,
        depths: &[Lanes<S>],
        misfit: &mut Misfit<S>,
    ) {
        for ((scaled, &depth), &group) in misfit.scaled.iter_mut().zip(depths).zip(&self.group_of_bin) {
            *scaled = depth * misfit.inverse_inflation[group];
        }
        self.responses.product(simd, &misfit.scaled, &mut misfit.projections);
        observation.add_product(simd, &misfit.inverse_inflation, &mut misfit.projections);
    }

    #[simd]
    fn chi2<S: Simd>(&self, simd: S, misfit: &Misfit<S>) -> Lanes<S> {
        overlap(simd, &misfit.projections, &misfit.projections, &misfit.precisions)
    }

    /// Integrates each out under its flat prior, and returns the logarithm of their determinant.
    #[simd]
    fn allow_shared_offsets<S: Simd>(&self, simd: S, misfit: &mut Misfit<S>) -> Lanes<S> {
        let directions = self.directions();
        let mut log_determinant = splat(simd, 0.0);
        for (at, offset) in self.shared_offsets.iter().enumerate() {
            let (earlier, later) = misfit.shared_offsets.split_at_mut(at * directions);
            let own = &mut later[..directions];
            offset.product(simd, &misfit.inverse_inflation, own);
            for unit in earlier.chunks(directions) {
                project_out(simd, unit, own, &misfit.precisions);
            }
            let precision = overlap(simd, own, own, &misfit.precisions);
            let inverse_length = precision.sqrt().recip();
            own.iter_mut().for_each(|value| *value *= inverse_length);
            project_out(simd, own, &mut misfit.projections, &misfit.precisions);
            log_determinant += ln(precision);
        }
        log_determinant
    }

    #[simd]
    fn allow_discrepancy<S: Simd>(
        &self,
        simd: S,
        parameters: &[Lanes<S>],
        misfit: &mut Misfit<S>,
    ) -> Lanes<S> {
        let amplitude = self.amplitude.map_or(splat(simd, 0.0), |slot| parameters[slot]);
        let squared_amplitude = amplitude * amplitude;
        let mut log_determinant = splat(simd, 0.0);
        for (group, variances) in self.variances.chunks(VARIANCES_PER_LOGARITHM).enumerate() {
            let mut determinant = splat(simd, 1.0);
            for (mode, &variance) in (group * VARIANCES_PER_LOGARITHM..).zip(variances) {
                let total_variance = squared_amplitude.mul_add(variance, 1.0);
                misfit.precisions[mode] = total_variance.recip();
                determinant *= total_variance;
            }
            log_determinant += ln(determinant);
        }
        log_determinant
    }

    /// Sums over the bands, each with its height integrated out.
    #[simd]
    fn allow_band<S: Simd>(&self, simd: S, misfit: &mut Misfit<S>) -> Lanes<S> {
        let count = misfit.height_variances.len();
        if count == 0 {
            return splat(simd, 0.0);
        }
        let (weights, none) = misfit.band_weights.split_at_mut(count);
        for (probed, &mode) in misfit.probed.iter_mut().zip(&self.bands.probed) {
            *probed = misfit.precisions[mode];
        }
        self.bands.heights.product(simd, &misfit.probed, &mut misfit.height_variances);
        // What an offset can imitate of a band says nothing of its height.
        for unit in misfit.shared_offsets.chunks(self.directions()) {
            weigh(unit, &misfit.precisions, &mut misfit.weighted);
            self.bands.shapes.product(simd, &misfit.weighted, weights);
            for (precision, &imitated) in misfit.height_variances.iter_mut().zip(weights.iter()) {
                *precision = imitated.mul_add(-imitated, *precision).max(0.0);
            }
        }
        weigh(&misfit.projections, &misfit.precisions, &mut misfit.weighted);
        self.bands.shapes.product(simd, &misfit.weighted, weights);
        // Each overlap with the residual becomes the fall in chi-square, and then the band's weight.
        let mut largest_fall = splat(simd, 0.0);
        for (variance, overlap) in misfit.height_variances.iter_mut().zip(weights.iter_mut()) {
            *variance = (*variance + 1.0).recip();
            *overlap = *overlap * *overlap * *variance;
            largest_fall = largest_fall.max(*overlap);
        }
        none[0] = exp(largest_fall * -0.5) * (1.0 - self.bands.probability);
        let prior = self.bands.probability / count as f32;
        let mut total = none[0];
        for (variance, fall) in misfit.height_variances.iter().zip(weights) {
            *fall = exp((*fall - largest_fall) * 0.5) * variance.sqrt() * prior;
            total += *fall;
        }
        -largest_fall - ln(total) * 2.0
    }
}
