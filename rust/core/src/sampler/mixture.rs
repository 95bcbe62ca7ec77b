//! A mixture of Student-t densities fitted to the warm-up, which learns correlations and modes.
//!
//! It works on warped coordinates, for which single precision is enough, with one chain in each lane.

use super::warp::Warp;
use crate::random::{Distribution, Generator};
use crate::simd::{Select, Simd, SimdBase, SimdFloat, simd};
use crate::single::*;

const FREEDOM: usize = 10;
const ITERATIONS: usize = 8;
/// A broad component keeps every region within reach.
const DEFENSIVE_WEIGHT: f32 = 0.05;
const DEFENSIVE_VARIANCE: f64 = 2.0;

struct Component {
    weight: f32,
    mean: Vec<f32>,
    /// The lower Cholesky factor of the scale matrix, row-major.
    factor: Vec<f32>,
    inverse_diagonal: Vec<f32>,
    log_height: f32,
}

pub struct Mixture {
    width: usize,
    warps: Vec<Warp>,
    components: Vec<Component>,
}

/// Where each lane's point lies in the mixture.
pub struct Places<S: Simd> {
    pub log_density: Lanes<S>,
    /// A component's index, drawn by its share of the density.
    component: Lanes<S>,
    /// The point in that component's standard coordinates.
    standard: Vec<Lanes<S>>,
}

/// The buffers of one run.
pub struct Scratch<S: Simd> {
    point: Vec<Lanes<S>>,
    /// `[components, width]`
    solved: Vec<Lanes<S>>,
    terms: Vec<Lanes<S>>,
}

impl<S: Simd> Places<S> {
    pub fn new(simd: S, width: usize) -> Self {
        Self { log_density: splat(simd, 0.0), component: splat(simd, 0.0), standard: zeros(simd, width) }
    }

    /// Takes the other's values in the lanes where `chosen` is not zero.
    #[simd]
    pub fn take(&mut self, simd: S, other: &Self, chosen: &[f32; WIDTH]) {
        let chosen = load(simd, chosen).simd_gt(0.0);
        self.log_density = chosen.select(other.log_density, self.log_density);
        self.component = chosen.select(other.component, self.component);
        for (own, &other) in self.standard.iter_mut().zip(&other.standard) {
            *own = chosen.select(other, *own);
        }
    }
}

impl<S: Simd> Scratch<S> {
    /// For a mixture of up to this many components, beside the broad one.
    pub fn new(simd: S, width: usize, components: usize) -> Self {
        Self {
            point: zeros(simd, width),
            solved: zeros(simd, (components + 1) * width),
            terms: zeros(simd, components + 1),
        }
    }
}

impl Component {
    fn new(weight: f32, mean: Vec<f32>, mut factor: Vec<f64>) -> Self {
        let width = mean.len();
        let freedom = FREEDOM as f64;
        let dimensions = width as f64;
        let mut log_height = libm::lgamma((freedom + dimensions) / 2.0)
            - libm::lgamma(freedom / 2.0)
            - dimensions / 2.0 * (freedom * std::f64::consts::PI).ln();
        for i in 0..width {
            for j in 0..=i {
                let rest = factor[i * width + j]
                    - (0..j).map(|k| factor[i * width + k] * factor[j * width + k]).sum::<f64>();
                // The floor is what rounding may leave of a variance.
                let least = 1e-6 * factor[i * width + i] + 1e-12;
                factor[i * width + j] =
                    if i == j { rest.max(least).sqrt() } else { rest / factor[j * width + j] };
            }
            log_height -= factor[i * width + i].ln();
        }
        let inverse_diagonal = (0..width).map(|i| factor[i * width + i].recip() as f32).collect();
        Self { weight, mean, factor: narrowed(&factor), inverse_diagonal, log_height: log_height as f32 }
    }

    /// Without the weight. Leaves the point's standard coordinates in `solved`.
    #[inline(always)]
    fn log_density<S: Simd>(&self, point: &[Lanes<S>], solved: &mut [Lanes<S>]) -> Lanes<S> {
        let width = point.len();
        let mut distance = splat(point[0].simd, 0.0);
        for (i, row) in self.factor.chunks_exact(width).enumerate() {
            let mut value = point[i] - self.mean[i];
            for (earlier, &entry) in solved[..i].iter().zip(row) {
                value = earlier.mul_add(-entry, value);
            }
            solved[i] = value * self.inverse_diagonal[i];
            distance = solved[i].mul_add(solved[i], distance);
        }
        let power = -0.5 * (FREEDOM + width) as f32;
        ln(distance.min(1e30).mul_add(1.0 / FREEDOM as f32, 1.0)).mul_add(power, self.log_height)
    }
}

/// The weighted mean and covariance of `blocks[block, dimension]`, with correlations shrunk for few points.
#[simd]
fn moments<S: Simd>(simd: S, blocks: &[Lanes<S>], weights: &[Lanes<S>], inflation: f64) -> Option<Component> {
    let width = blocks.len() / weights.len();
    let mut total = splat(simd, 0.0);
    let mut sums = zeros(simd, width);
    for (block, &weight) in blocks.chunks_exact(width).zip(weights) {
        total += weight;
        for (sum, value) in sums.iter_mut().zip(block) {
            *sum = value.mul_add(weight, *sum);
        }
    }
    let total = total.reduce_sum();
    if total < 2.0 * width as f32 + 4.0 {
        return None;
    }
    let mut mean = vec![0.0; width];
    let mut products = zeros(simd, width * width);
    for (mean, sum) in mean.iter_mut().zip(&sums) {
        *mean = sum.reduce_sum() / total;
    }
    for (block, &weight) in blocks.chunks_exact(width).zip(weights) {
        for (i, row) in products.chunks_exact_mut(width).enumerate() {
            sums[i] = block[i] - mean[i];
            let weighted = sums[i] * weight;
            for (product, centred) in row.iter_mut().zip(&sums[..=i]) {
                *product = centred.mul_add(weighted, *product);
            }
        }
    }
    let mut covariance = vec![0.0; width * width];
    let kept = f64::from(total / (total + 0.5 * width as f32));
    for i in 0..width {
        for j in 0..=i {
            let entry = inflation * f64::from(products[i * width + j].reduce_sum() / total);
            covariance[i * width + j] = if i == j { entry + 1e-3 } else { entry * kept };
        }
    }
    Some(Component::new(total / (weights.len() * WIDTH) as f32, mean, covariance))
}

#[inline(always)]
fn chi_square<S: Simd>(simd: S, freedom: usize, random: &mut Generator) -> Lanes<S> {
    let mut product = splat(simd, 1.0);
    for _ in 0..freedom / 2 {
        product *= random.lanes(simd, Distribution::Uniform);
    }
    let even = (ln(product.max(1e-37)) * -2.0).max(1e-6);
    if freedom.is_multiple_of(2) {
        return even;
    }
    let normal = random.lanes(simd, Distribution::Normal);
    normal.mul_add(normal, even)
}

/// Each lane's index at which the running sum of `weights` passes `remaining`, a draw below their total.
#[inline(always)]
fn choose<S: Simd>(weights: &[Lanes<S>], mut remaining: Lanes<S>) -> Lanes<S> {
    let mut index = splat(remaining.simd, 0.0);
    for &weight in &weights[..weights.len() - 1] {
        remaining -= weight;
        index = remaining.simd_ge(0.0).select(index + 1.0, index);
    }
    index
}

impl Mixture {
    /// Expectation-maximisation from random centres, on a whole number of lanes of whitened points.
    #[simd]
    pub fn fit<S: Simd>(simd: S, points: &[f64], width: usize, count: usize, random: &mut Generator) -> Self {
        let length = points.len() / (WIDTH * width);
        let mut blocks = zeros(simd, length * width);
        for (rows, block) in points.chunks(WIDTH * width).zip(blocks.chunks_exact_mut(width)) {
            gather_columns(rows, block);
        }
        let column = |axis: usize| points[axis..].iter().step_by(width).map(|&value| value as f32).collect();
        let warps: Vec<Warp> = (0..width).map(column).map(Warp::fit).collect();
        for (value, warp) in blocks.iter_mut().zip(warps.iter().cycle()) {
            *value = warp.score(*value).0;
        }
        let mut broad = moments(simd, &blocks, &vec![splat(simd, 1.0); length], DEFENSIVE_VARIANCE)
            .expect("the warm-up holds more points than dimensions");
        let centred_at = |point: usize| {
            let mut diagonal = vec![0.0; width * width];
            for (i, row) in broad.factor.chunks_exact(width).enumerate() {
                diagonal[i * width + i] = 0.25 * row[..=i].iter().map(|&x| f64::from(x).powi(2)).sum::<f64>();
            }
            let block = &blocks[point / WIDTH * width..][..width];
            Component::new(1.0, block.iter().map(|lanes| lanes[point % WIDTH]).collect(), diagonal)
        };
        let components = (0..count).map(|_| centred_at(random.index(length * WIDTH))).collect();
        let mut mixture = Self { width, warps, components };
        let mut shares = zeros(simd, count * length);
        let mut scratch = Scratch::new(simd, width, count);
        // One component is fitted in one step.
        for _ in 0..if count > 1 { ITERATIONS } else { 1 } {
            let alive = mixture.components.len();
            for (at, block) in blocks.chunks_exact(width).enumerate() {
                let (_, total) = mixture.terms(block, &mut scratch.solved, &mut scratch.terms);
                for (component, &term) in scratch.terms[..alive].iter().enumerate() {
                    shares[component * length + at] = (term / total).max(1e-12);
                }
            }
            mixture.components.clear();
            for weights in shares.chunks_exact(length).take(alive) {
                mixture.components.extend(moments(simd, &blocks, weights, 1.0));
            }
        }
        broad.weight = DEFENSIVE_WEIGHT;
        mixture.components.push(broad);
        let total: f32 = mixture.components.iter().map(|component| component.weight).sum();
        mixture.components.iter_mut().for_each(|component| component.weight /= total);
        mixture
    }

    /// Writes each component's weighted density over a common factor; returns its logarithm, and their sum.
    #[inline(always)]
    fn terms<S: Simd>(
        &self,
        point: &[Lanes<S>],
        solved: &mut [Lanes<S>],
        terms: &mut [Lanes<S>],
    ) -> (Lanes<S>, Lanes<S>) {
        let mut peak = splat(point[0].simd, f32::NEG_INFINITY);
        let mut total = splat(point[0].simd, 0.0);
        for ((term, component), solved) in
            terms.iter_mut().zip(&self.components).zip(solved.chunks_exact_mut(self.width))
        {
            *term = component.log_density(point, solved);
            peak = peak.max(*term);
        }
        for (term, component) in terms.iter_mut().zip(&self.components) {
            *term = exp(*term - peak) * component.weight;
            total += *term;
        }
        (peak, total)
    }

    /// Finds the places of `points[16, width]`.
    #[simd]
    pub fn locate<S: Simd>(
        &self,
        simd: S,
        points: &[f64],
        random: &mut Generator,
        scratch: &mut Scratch<S>,
        out: &mut Places<S>,
    ) {
        gather_columns(points, &mut scratch.point);
        let mut log_jacobian = splat(simd, 0.0);
        // Two slopes at a time cannot overflow.
        for (values, warps) in scratch.point.chunks_mut(2).zip(self.warps.chunks(2)) {
            let mut slopes = splat(simd, 1.0);
            for (value, warp) in values.iter_mut().zip(warps) {
                let (score, slope) = warp.score(*value);
                *value = score;
                slopes *= slope;
            }
            log_jacobian += ln(slopes);
        }
        let (peak, total) = self.terms(&scratch.point, &mut scratch.solved, &mut scratch.terms);
        let terms = &scratch.terms[..self.components.len()];
        out.log_density = peak + ln(total) + log_jacobian;
        out.component = choose(terms, total * random.lanes(simd, Distribution::Uniform));
        for (index, solved) in scratch.solved.chunks_exact(self.width).take(terms.len()).enumerate() {
            let is_own = out.component.simd_eq(index as f32);
            for (standard, &solved) in out.standard.iter_mut().zip(solved) {
                *standard = is_own.select(solved, *standard);
            }
        }
    }

    /// Maps the standard coordinates in `scratch.point` through each lane's component, into `points`.
    #[inline(always)]
    fn colour<S: Simd>(&self, chosen: Lanes<S>, scratch: &mut Scratch<S>, points: &mut [f64]) {
        let coloured = &mut scratch.solved[..self.width];
        for (index, component) in self.components.iter().enumerate() {
            let is_own = chosen.simd_eq(index as f32);
            for (i, row) in component.factor.chunks_exact(self.width).enumerate() {
                let mut value = splat(chosen.simd, component.mean[i]);
                for (standard, &entry) in scratch.point[..=i].iter().zip(row) {
                    value = standard.mul_add(entry, value);
                }
                coloured[i] = is_own.select(value, coloured[i]);
            }
        }
        for (value, warp) in coloured.iter_mut().zip(&self.warps) {
            *value = warp.raw(*value);
        }
        scatter_columns(coloured, points);
    }

    /// Writes independent draws to `points[16, width]`.
    #[simd]
    pub fn draw<S: Simd>(
        &self,
        simd: S,
        random: &mut Generator,
        scratch: &mut Scratch<S>,
        points: &mut [f64],
    ) {
        for (term, component) in scratch.terms.iter_mut().zip(&self.components) {
            *term = splat(simd, component.weight);
        }
        let chosen =
            choose(&scratch.terms[..self.components.len()], random.lanes(simd, Distribution::Uniform));
        let stretch = (chi_square(simd, FREEDOM, random).recip() * FREEDOM as f32).sqrt();
        for standard in &mut scratch.point {
            *standard = stretch * random.lanes(simd, Distribution::Normal);
        }
        self.colour(chosen, scratch, points);
    }

    /// Writes Crank-Nicolson steps that renew about the share `step` of each point. They are reversible under
    /// the mixture.
    #[simd]
    pub fn glide<S: Simd>(
        &self,
        simd: S,
        from: &Places<S>,
        step: f32,
        random: &mut Generator,
        scratch: &mut Scratch<S>,
        points: &mut [f64],
    ) {
        let step = (random.lanes(simd, Distribution::Uniform).mul_add(1.2, 0.4) * step).min(1.0);
        let mut spread = splat(simd, FREEDOM as f32);
        for &standard in &from.standard {
            spread = standard.mul_add(standard, spread);
        }
        let stretch = step * (spread / chi_square(simd, FREEDOM + self.width, random)).sqrt();
        let kept = (-step).mul_add(step, 1.0).sqrt();
        for (moved, &standard) in scratch.point.iter_mut().zip(&from.standard) {
            *moved = kept.mul_add(standard, stretch * random.lanes(simd, Distribution::Normal));
        }
        self.colour(from.component, scratch, points);
    }
}
