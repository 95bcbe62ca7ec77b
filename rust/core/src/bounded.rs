//! Raw coordinates for bounded parameters, after EXOZIPPy: `z = anchor + scale raw`, `q = sigmoid(z)`.
//!
//! A bounded raw coordinate has no density of its own. Its whole prior is the Jacobian, so that there is
//! nothing to cancel and no rounding error for a sampler to climb.

use crate::simd::*;
use std::f64::consts::TAU;

/// Beyond this `|z|` the sigmoid has saturated, and a quadratic guard takes over.
const SATURATION: f64 = 30.0;

#[derive(Clone, Copy, Debug)]
pub enum Prior {
    Uniform { low: f64, high: f64 },
    Normal { mean: f64, sd: f64 },
}

impl Prior {
    /// The `z` of a value. One on a wall is moved inside by `margin` of the range.
    pub fn unconstrained(self, value: f64, margin: f64) -> f64 {
        match self {
            Self::Uniform { low, high } => {
                let q = ((value - low) / (high - low)).clamp(margin, 1.0 - margin);
                (q / (1.0 - q)).ln()
            }
            Self::Normal { mean, sd } => (value - mean) / sd,
        }
    }

    pub fn is_bounded(self) -> bool {
        matches!(self, Self::Uniform { .. })
    }
}

/// `ln q + ln(1 - q)` less the guard is `log_part - 2 ln(divisor)`, so that many can share one logarithm.
struct Logistic<S: Simd> {
    q: Vector<S>,
    log_part: Vector<S>,
    divisor: Vector<S>,
}

#[inline(always)]
fn logistic<S: Simd>(z: Vector<S>) -> Logistic<S> {
    let small = exp(-z.abs());
    let q = z.simd_ge(0.0).select(splat(z.simd, 1.0), small) / (small + 1.0);
    let excess = (z.abs() - SATURATION).max(0.0).min(1e150);
    // The first term also carries a NaN through, which the clamps above would lose.
    Logistic { q, log_part: -z.abs() - excess * excess * 0.5, divisor: small + 1.0 }
}

/// The prior of bounded raw coordinates, element by element. It integrates to one.
pub fn bounded_log_prior(raw: &[f64], anchor: &[f64], scale: &[f64], out: &mut [f64]) {
    #[simd]
    fn fill<S: Simd>(simd: S, raw: &[f64], anchor: &[f64], scale: &[f64], out: &mut [f64]) {
        for (block, out) in out.chunks_mut(LANES).enumerate() {
            let mut z = [0.0; LANES];
            let mut scales = [1.0; LANES];
            for lane in 0..out.len() {
                let at = block * LANES + lane;
                z[lane] = anchor[at] + scale[at] * raw[at];
                scales[lane] = scale[at];
            }
            let found = logistic(load(simd, &z));
            let prior = found.log_part - ln(found.divisor) * 2.0 + ln(load(simd, &scales));
            store_lanes(prior, out);
        }
    }
    dispatch!(best_level(), simd => fill(simd, raw, anchor, scale, out));
}

/// The map from raw coordinates to parameters.
#[derive(Clone, Debug)]
pub struct Frame {
    pub priors: Vec<Prior>,
    pub anchors: Vec<f64>,
    pub scales: Vec<f64>,
}

impl Frame {
    pub fn new(priors: &[Prior]) -> Self {
        Self { priors: priors.to_vec(), anchors: vec![0.0; priors.len()], scales: vec![1.0; priors.len()] }
    }

    pub fn dimensions(&self) -> usize {
        self.priors.len()
    }

    pub fn raw_of(&self, axis: usize, z: f64) -> f64 {
        (z - self.anchors[axis]) / self.scales[axis]
    }

    /// Fills `values[points, dimensions]` and `log_prior[points]`.
    pub fn transform(&self, raw: &[f64], values: &mut [f64], log_prior: &mut [f64]) {
        dispatch!(best_level(), simd => self.transform_lanes(simd, raw, values, log_prior));
    }

    #[simd]
    fn transform_lanes<S: Simd>(&self, simd: S, raw: &[f64], values: &mut [f64], log_prior: &mut [f64]) {
        let width = self.dimensions();
        // Two at a time cannot underflow.
        let log_scales: f64 = self.scales.chunks(2).map(|pair| pair.iter().product::<f64>().ln()).sum();
        let mut columns = vec![splat(simd, 0.0); width];
        let blocks = raw.chunks(LANES * width).zip(values.chunks_mut(LANES * width));
        for ((raw, values), log_prior) in blocks.zip(log_prior.chunks_mut(LANES)) {
            gather_columns(simd, lane_rows(raw, width), &mut columns);
            let mut total = splat(simd, log_scales);
            let mut divisor = splat(simd, 1.0);
            for (axis, column) in columns.iter_mut().enumerate() {
                let z = column.mul_add(self.scales[axis], self.anchors[axis]);
                match self.priors[axis] {
                    Prior::Uniform { low, high } => {
                        let found = logistic(z);
                        *column = found.q.mul_add(high - low, low).min(high);
                        total += found.log_part;
                        divisor *= found.divisor;
                    }
                    Prior::Normal { mean, sd } => {
                        *column = z.mul_add(sd, mean);
                        total -= z.mul_add(z, TAU.ln()) * 0.5;
                    }
                }
            }
            scatter_columns(&columns, values);
            store_lanes(total - ln(divisor) * 2.0, log_prior);
        }
    }
}

/// Writes the log likelihood of each of `values[points, dimensions]`.
pub type Likelihood<'a> = dyn FnMut(&[f64], &mut [f64]) + 'a;

/// Points in raw coordinates, with what the target makes of them.
#[derive(Clone, Default)]
pub struct Points {
    pub raw: Vec<f64>,
    pub values: Vec<f64>,
    pub log_prior: Vec<f64>,
    pub log_likelihood: Vec<f64>,
}

impl Points {
    pub fn count(&self) -> usize {
        self.log_prior.len()
    }

    /// Only the likelihood is tempered: a tempered Jacobian would pile hot chains against the walls.
    pub fn log_density(&self, point: usize, beta: f64) -> f64 {
        self.log_prior[point] + beta * self.log_likelihood[point]
    }

    pub fn copy_point(&mut self, to: usize, source: &Self, from: usize) {
        let width = self.raw.len() / self.count();
        self.raw[to * width..][..width].copy_from_slice(&source.raw[from * width..][..width]);
        self.values[to * width..][..width].copy_from_slice(&source.values[from * width..][..width]);
        self.log_prior[to] = source.log_prior[from];
        self.log_likelihood[to] = source.log_likelihood[from];
    }
}

pub struct Target<'a> {
    pub frame: Frame,
    pub likelihood: &'a mut Likelihood<'a>,
}

impl Target<'_> {
    /// Fills in everything but `points.raw`.
    pub fn evaluate(&mut self, points: &mut Points) {
        let count = points.raw.len() / self.frame.dimensions();
        points.values.resize(points.raw.len(), 0.0);
        points.log_prior.resize(count, 0.0);
        points.log_likelihood.resize(count, 0.0);
        self.frame.transform(&points.raw, &mut points.values, &mut points.log_prior);
        (self.likelihood)(&points.values, &mut points.log_likelihood);
    }

    pub fn at(&mut self, raw: Vec<f64>) -> Points {
        let mut points = Points { raw, ..Points::default() };
        self.evaluate(&mut points);
        points
    }
}
