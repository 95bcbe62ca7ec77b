//! The fit's forward model and Gaussian likelihood, for eight parameter vectors at a time.
//!
//! `tierra.fitting` builds the matrices, and docs/model.md gives the maths.

use crate::interpolation::{Stencil, Table};
use crate::simd::*;
use crate::{Result, ensure};

/// Positions in the parameter vector after the grid's axes. Each segment's log inflation follows.
///
/// Dilution, the haze slope and log inflation count as zero below zero, which gives their absence a share of the prior.
pub const NUISANCES: [&str; 10] = [
    "shift",
    "dilution",
    "cloud_level",
    "cloud_softness",
    "haze_slope",
    "spot_fraction",
    "spot_temperature",
    "facula_fraction",
    "facula_temperature",
    "discrepancy",
];
const SHIFT: usize = 0;
const DILUTION: usize = 1;
const CLOUD: usize = 2;
const HETEROGENEITIES: [usize; 2] = [5, 7];
const DISCREPANCY: usize = 9;

/// Rows at ascending knots, joined by straight lines. Without knots, the term is off.
pub struct Rows {
    pub knots: Vec<f64>,
    pub values: Vec<f64>,
}

pub struct Forward {
    /// The coefficients of `basis`.
    pub table: Table,
    /// How many coefficients enter times 1, the shift and its square.
    pub ranks: [usize; 3],
    /// `[bins, sum of ranks]`
    pub basis: Vec<f64>,
    /// Each bin's ln(wavelength) about the mean. Without them there is no cloud.
    pub cloud_abscissa: Vec<f64>,
    /// `1 - flux / photosphere`, by temperature.
    pub contrast: Rows,
}

/// After whitening, the covariance is diagonal in `directions`, but for the band.
pub struct Noise {
    pub segment: Vec<usize>,
    pub inverse_sigma: Vec<f64>,
    /// `[bins, bins]`, or empty for independent errors.
    pub decorrelation: Vec<f64>,
    /// `[removed + modes, bins]`. Projections on the first rows leave chi-square wholly.
    pub directions: Vec<f64>,
    /// `[modes]`: variances at unit amplitude.
    pub discrepancy: Vec<f64>,
    /// `[bands, modes]`: at most one is present, with a standard normal height.
    pub bands: Vec<f64>,
    pub band_probability: f64,
    pub log_constant: f64,
}

pub struct Model {
    forward: Forward,
    noise: Noise,
    segment_bins: Vec<f64>,
    squared_bands: Vec<f64>,
    /// Every parameter, with the values of those that are fixed.
    fixed: Vec<f64>,
    /// The position and the hard limits of each free parameter.
    free: Vec<(usize, f64, f64)>,
}

pub struct Workspace<S: Simd> {
    stencil: Stencil<S>,
    given: Vec<Vector<S>>,
    parameters: Vec<Vector<S>>,
    channels: Vec<Vector<S>>,
    features: Vec<Vector<S>>,
    spectrum: Vec<Vector<S>>,
    by_bin: [Vec<Vector<S>>; 2],
    projected: Vec<Vector<S>>,
    precision: Vec<Vector<S>>,
    by_band: [Vec<Vector<S>>; 2],
}

impl Rows {
    fn is_consistent(&self, width: usize) -> bool {
        self.knots.len() != 1 && self.values.len() == self.knots.len() * width
    }

    /// `out = row(position)`, in each lane. `spare` is overwritten.
    #[inline(always)]
    fn look_up<S: Simd>(&self, simd: S, position: Vector<S>, out: &mut [Vector<S>], spare: &mut [Vector<S>]) {
        let mut fraction = position;
        let mut below = [&self.values[..]; LANES];
        let mut above = [&self.values[..]; LANES];
        for lane in 0..LANES {
            let cell = crate::response::cell_of(&self.knots, position[lane]);
            fraction[lane] = (position[lane] - self.knots[cell]) / (self.knots[cell + 1] - self.knots[cell]);
            below[lane] = &self.values[cell * out.len()..];
            above[lane] = &self.values[(cell + 1) * out.len()..];
        }
        gather_columns(simd, below, out);
        gather_columns(simd, above, spare);
        for (low, &high) in out.iter_mut().zip(&*spare) {
            *low = (high - *low).mul_add(fraction, *low);
        }
    }
}

/// Adds an opacity: `h ln(exp(depth / h) + exp(floor / h))`, all in units of the spectrum's own spread.
#[simd]
fn add_cloud<S: Simd>(simd: S, spectrum: &mut [Vector<S>], abscissa: &[f64], cloud: &[Vector<S>]) {
    let mut mean = splat(simd, 0.0);
    let mut variance = splat(simd, 1e-30);
    let share = 1.0 / spectrum.len() as f64;
    for &depth in spectrum.iter() {
        mean = depth.mul_add(share, mean);
    }
    for &depth in spectrum.iter() {
        variance = ((depth - mean) * share).mul_add(depth - mean, variance);
    }
    let floor = cloud[0].mul_add(variance.sqrt(), mean);
    let height = cloud[1] * variance.sqrt();
    let inverse = height.recip();
    let slope = cloud[2].max(0.0);
    for (depth, &x) in spectrum.iter_mut().zip(abscissa) {
        *depth = softplus((floor - *depth).mul_add(inverse, slope * -x)).mul_add(height, *depth);
    }
}

impl Model {
    pub fn new(
        forward: Forward,
        noise: Noise,
        fixed: Vec<f64>,
        free: Vec<(usize, f64, f64)>,
    ) -> Result<Self> {
        let bins = noise.segment.len();
        let modes = noise.discrepancy.len();
        let segments = noise.segment.iter().max().map_or(0, |last| last + 1);
        let consistent = bins > 0
            && forward.ranks.iter().all(|&rank| rank <= forward.table.padded_channels())
            && forward.basis.len() == bins * forward.ranks.iter().sum::<usize>()
            && [0, bins].contains(&forward.cloud_abscissa.len())
            && forward.contrast.is_consistent(bins)
            && noise.inverse_sigma.len() == bins
            && [0, bins * bins].contains(&noise.decorrelation.len())
            && noise.directions.len() >= (segments + modes) * bins
            && noise.directions.len().is_multiple_of(bins)
            && noise.bands.len().is_multiple_of(modes)
            && fixed.len() == forward.table.axes() + NUISANCES.len() + segments
            && !free.is_empty()
            && free.iter().all(|&(position, ..)| position < fixed.len());
        ensure!(consistent, "the parts of the model disagree in size");
        let mut segment_bins = vec![0.0; segments];
        noise.segment.iter().for_each(|&segment| segment_bins[segment] += 1.0);
        let squared_bands = noise.bands.iter().map(|value| value * value).collect();
        Ok(Self { forward, noise, segment_bins, squared_bands, fixed, free })
    }

    pub fn bins(&self) -> usize {
        self.noise.segment.len()
    }

    pub fn dimensions(&self) -> usize {
        self.free.len()
    }

    pub fn workspace<S: Simd>(&self, simd: S) -> Workspace<S> {
        let zeros = |count: usize| vec![splat(simd, 0.0); count];
        let bins = self.bins();
        let modes = self.noise.discrepancy.len();
        let bands = self.noise.bands.len() / modes.max(1);
        Workspace {
            stencil: Stencil::empty(),
            given: zeros(self.free.len()),
            parameters: self.fixed.iter().map(|&value| splat(simd, value)).collect(),
            channels: zeros(self.forward.table.padded_channels()),
            features: zeros(self.forward.ranks.iter().sum()),
            spectrum: zeros(bins),
            by_bin: [zeros(bins), zeros(bins)],
            projected: zeros(self.noise.directions.len() / bins),
            precision: zeros(modes),
            by_band: [zeros(bands), zeros(bands)],
        }
    }

    /// Leaves the spectra of up to eight points in `work.spectrum`. Returns 0, or -inf outside the limits.
    #[simd]
    fn predict_lanes<S: Simd>(&self, simd: S, points: &[f64], work: &mut Workspace<S>) -> Vector<S> {
        let forward = &self.forward;
        let mut penalty = splat(simd, 0.0);
        gather_columns(simd, lane_rows(points, self.free.len()), &mut work.given);
        for (&value, &(position, low, high)) in work.given.iter().zip(&self.free) {
            let inside = value.simd_ge(low) & value.simd_le(high);
            work.parameters[position] = inside.select(value, splat(simd, low));
            penalty += inside.select(splat(simd, 0.0), value * 0.0 + f64::NEG_INFINITY);
        }
        let (position, nuisance) = work.parameters.split_at(forward.table.axes());
        forward.table.interpolate(simd, position, &mut work.stencil, &mut work.channels);
        let mut power = splat(simd, 1.0) / (nuisance[DILUTION].max(0.0) + 1.0);
        let mut filled = 0;
        for rank in forward.ranks {
            for (feature, &coefficient) in work.features[filled..][..rank].iter_mut().zip(&work.channels) {
                *feature = coefficient * power;
            }
            power = power * nuisance[SHIFT];
            filled = filled + rank;
        }
        multiply(simd, &forward.basis, &work.features, &mut work.spectrum);
        if !forward.cloud_abscissa.is_empty() {
            add_cloud(simd, &mut work.spectrum, &forward.cloud_abscissa, &nuisance[CLOUD..]);
        }
        if !forward.contrast.knots.is_empty() {
            let [contrast, spare] = &mut work.by_bin;
            let mut remaining = vec![splat(simd, 1.0); contrast.len()];
            for at in HETEROGENEITIES {
                forward.contrast.look_up(simd, nuisance[at + 1], contrast, spare);
                for (flux, &contrast) in remaining.iter_mut().zip(&*contrast) {
                    *flux -= contrast * nuisance[at];
                }
            }
            for (depth, &flux) in work.spectrum.iter_mut().zip(&remaining) {
                *depth /= flux;
            }
        }
        penalty
    }

    /// Writes `spectra[points, bins]`.
    #[simd]
    pub fn predict<S: Simd>(&self, simd: S, points: &[f64], spectra: &mut [f64]) {
        let mut work = self.workspace(simd);
        for (points, spectra) in
            points.chunks(LANES * self.free.len()).zip(spectra.chunks_mut(LANES * self.bins()))
        {
            self.predict_lanes(simd, points, &mut work);
            scatter_columns(&work.spectrum, spectra);
        }
    }

    /// Returns chi-square plus the log determinant, without a band.
    #[simd]
    fn diagonal_deviance<S: Simd>(&self, simd: S, depth: &[f64], work: &mut Workspace<S>) -> Vector<S> {
        let noise = &self.noise;
        let one = splat(simd, 1.0);
        let nuisance = &work.parameters[self.forward.table.axes()..];
        let removed = work.projected.len() - work.precision.len();
        let mut deviance = splat(simd, 0.0);
        let mut other = splat(simd, 0.0);
        for (segment, &log_inflation) in nuisance[NUISANCES.len()..].iter().enumerate() {
            let log_inflation = log_inflation.max(0.0);
            work.projected[segment] = exp(-log_inflation);
            deviance = log_inflation.mul_add(2.0 * (self.segment_bins[segment] - 1.0), deviance);
        }
        let [residual, spare] = &mut work.by_bin;
        for (bin, (residual, &model)) in residual.iter_mut().zip(&work.spectrum).enumerate() {
            *residual = (model - depth[bin]) * noise.inverse_sigma[bin] * work.projected[noise.segment[bin]];
        }
        if !noise.decorrelation.is_empty() {
            multiply(simd, &noise.decorrelation, residual, spare);
            std::mem::swap(residual, spare);
        }
        for &value in residual.iter() {
            (deviance, other) = (other, value.mul_add(value, deviance));
        }
        multiply(simd, &noise.directions, residual, &mut work.projected);
        let (dropped, along) = work.projected.split_at_mut(removed);
        for value in dropped {
            deviance -= *value * *value;
        }
        let amplitude = nuisance[DISCREPANCY] * nuisance[DISCREPANCY];
        let mut product = one;
        for (mode, (value, precision)) in along.iter_mut().zip(&mut work.precision).enumerate() {
            let variance = amplitude.mul_add(noise.discrepancy[mode], one);
            *precision = one / variance;
            (deviance, other) = (other, (*value * *value).mul_add(*precision - one, deviance));
            *value *= *precision;
            product *= variance;
            if mode % 8 == 7 {
                deviance = deviance + ln(product);
                product = one;
            }
        }
        deviance + other + ln(product)
    }

    /// The change in deviance from summing over the bands, each with its height integrated out.
    #[simd]
    fn band_deviance<S: Simd>(&self, simd: S, work: &mut Workspace<S>) -> Vector<S> {
        let [shrinkages, gains] = &mut work.by_band;
        let zero = splat(simd, 0.0);
        if gains.is_empty() {
            return zero;
        }
        multiply(simd, &self.squared_bands, &work.precision, shrinkages);
        multiply(
            simd,
            &self.noise.bands,
            &work.projected[work.projected.len() - work.precision.len()..],
            gains,
        );
        let mut peak = zero;
        let mut total = zero;
        for (shrinkage, gain) in shrinkages.iter_mut().zip(gains.iter_mut()) {
            *shrinkage = (*shrinkage + 1.0).recip();
            *gain = *gain * *gain * *shrinkage;
            peak = peak.max(*gain);
        }
        for (shrinkage, &gain) in shrinkages.iter().zip(gains.iter()) {
            total = exp((gain - peak) * 0.5).mul_add(shrinkage.sqrt(), total);
        }
        let probability = self.noise.band_probability;
        -peak - ln(total * (probability / gains.len() as f64) + exp(peak * -0.5) * (1.0 - probability)) * 2.0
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
            let penalty = self.predict_lanes(simd, points, work);
            let deviance = self.diagonal_deviance(simd, depth, work) + self.band_deviance(simd, work);
            store_lanes(deviance.mul_add(-0.5, penalty + self.noise.log_constant), out);
        }
    }
}
