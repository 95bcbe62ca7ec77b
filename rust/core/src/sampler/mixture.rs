//! A mixture of Student-t densities fitted to the warm-up, which learns correlations and modes.

use crate::random::{Generator, choose};
use crate::simd::*;

const FREEDOM: usize = 10;
const ITERATIONS: usize = 8;
/// A broad component keeps every region within reach.
const DEFENSIVE_WEIGHT: f64 = 0.05;
const DEFENSIVE_VARIANCE: f64 = 2.0;

struct Component {
    weight: f64,
    mean: Vec<f64>,
    /// The lower Cholesky factor of the scale matrix, row-major.
    factor: Vec<f64>,
    log_height: f64,
}

pub struct Mixture {
    width: usize,
    components: Vec<Component>,
}

impl Component {
    fn new(weight: f64, mean: Vec<f64>, mut factor: Vec<f64>) -> Self {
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
                factor[i * width + j] =
                    if i == j { rest.max(1e-12).sqrt() } else { rest / factor[j * width + j] };
            }
            log_height -= factor[i * width + i].ln();
        }
        Self { weight, mean, factor, log_height }
    }

    /// Maps standard coordinates to the component's.
    fn colour(&self, point: &mut [f64]) {
        for (i, row) in self.factor.chunks_exact(point.len()).enumerate().rev() {
            point[i] = self.mean[i] + row.iter().zip(&point[..=i]).map(|(a, b)| a * b).sum::<f64>();
        }
    }

    #[inline(always)]
    fn log_density<S: Simd>(&self, point: &[Vector<S>], solved: &mut [Vector<S>]) -> Vector<S> {
        let width = point.len();
        let mut distance = splat(point[0].simd, 0.0);
        for (i, row) in self.factor.chunks_exact(width).enumerate() {
            let mut value = point[i] - self.mean[i];
            for (earlier, &entry) in solved[..i].iter().zip(row) {
                value = earlier.mul_add(-entry, value);
            }
            solved[i] = value * row[i].recip();
            distance = solved[i].mul_add(solved[i], distance);
        }
        let power = -0.5 * (FREEDOM + width) as f64;
        ln(distance.mul_add(1.0 / FREEDOM as f64, 1.0)).mul_add(power, self.log_height + self.weight.ln())
    }
}

/// The weighted mean and covariance of `blocks[block, dimension]`, with correlations shrunk for few points.
#[simd]
fn moments<S: Simd>(
    simd: S,
    blocks: &[Vector<S>],
    weights: &[Vector<S>],
    inflation: f64,
) -> Option<Component> {
    let width = blocks.len() / weights.len();
    let zero = splat(simd, 0.0);
    let mut total = zero;
    let mut sums = vec![zero; width];
    for (block, &weight) in blocks.chunks_exact(width).zip(weights) {
        total += weight;
        for (sum, value) in sums.iter_mut().zip(block) {
            *sum = value.mul_add(weight, *sum);
        }
    }
    let total = total.reduce_sum();
    if total < 2.0 * width as f64 + 4.0 {
        return None;
    }
    let mut mean = vec![0.0; width];
    let mut products = vec![zero; width * width];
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
    let kept = total / (total + 0.5 * width as f64);
    for i in 0..width {
        for j in 0..=i {
            let entry = inflation * products[i * width + j].reduce_sum() / total;
            covariance[i * width + j] = if i == j { entry + 1e-3 } else { entry * kept };
        }
    }
    Some(Component::new(total / (weights.len() * LANES) as f64, mean, covariance))
}

impl Mixture {
    /// Expectation-maximisation from random centres, on a whole number of lanes of whitened points.
    pub fn fit(points: &[f64], width: usize, components: usize, random: &mut Generator) -> Self {
        dispatch!(Level::new(), simd => Self::fit_lanes(simd, points, width, components, random))
    }

    #[simd]
    fn fit_lanes<S: Simd>(
        simd: S,
        points: &[f64],
        width: usize,
        count: usize,
        random: &mut Generator,
    ) -> Self {
        let zero = splat(simd, 0.0);
        let length = points.len() / (LANES * width);
        let mut blocks = vec![zero; length * width];
        for (rows, block) in points.chunks(LANES * width).zip(blocks.chunks_exact_mut(width)) {
            gather_columns(simd, lane_rows(rows, width), block);
        }
        let mut broad = moments(simd, &blocks, &vec![splat(simd, 1.0); length], DEFENSIVE_VARIANCE)
            .expect("the warm-up holds more points than dimensions");
        let centred_at = |point: usize| {
            let mut diagonal = vec![0.0; width * width];
            for (i, row) in broad.factor.chunks_exact(width).enumerate() {
                diagonal[i * width + i] = 0.25 * row[..=i].iter().map(|x| x * x).sum::<f64>();
            }
            Component::new(1.0, points[point * width..][..width].to_vec(), diagonal)
        };
        let mut mixture = Self {
            width,
            components: (0..count).map(|_| centred_at(random.index(length * LANES))).collect(),
        };
        let mut shares = vec![zero; count * length];
        let mut terms = vec![zero; count];
        let mut solved = vec![zero; width];
        for _ in 0..ITERATIONS {
            let alive = mixture.components.len();
            for (at, block) in blocks.chunks_exact(width).enumerate() {
                let (_, total) = mixture.terms(block, &mut solved, &mut terms[..alive]);
                for (component, &term) in terms[..alive].iter().enumerate() {
                    shares[component * length + at] = (term / total).max(1e-30);
                }
            }
            mixture.components.clear();
            for weights in shares.chunks_exact(length).take(alive) {
                mixture.components.extend(moments(simd, &blocks, weights, 1.0));
            }
        }
        broad.weight = DEFENSIVE_WEIGHT;
        mixture.components.push(broad);
        let total: f64 = mixture.components.iter().map(|component| component.weight).sum();
        mixture.components.iter_mut().for_each(|component| component.weight /= total);
        mixture
    }

    /// Writes each component's density relative to the largest; returns that log density and their sum.
    #[inline(always)]
    fn terms<S: Simd>(
        &self,
        point: &[Vector<S>],
        solved: &mut [Vector<S>],
        terms: &mut [Vector<S>],
    ) -> (Vector<S>, Vector<S>) {
        let mut peak = splat(point[0].simd, f64::NEG_INFINITY);
        let mut total = splat(point[0].simd, 0.0);
        for (term, component) in terms.iter_mut().zip(&self.components) {
            *term = component.log_density(point, solved);
            peak = peak.max(*term);
        }
        for term in terms {
            *term = exp(*term - peak);
            total += *term;
        }
        (peak, total)
    }

    /// Writes each point's log density, and a component drawn by its share of that.
    pub fn locate(
        &self,
        points: &[f64],
        random: &mut Generator,
        log_density: &mut [f64],
        components: &mut [usize],
    ) {
        dispatch!(Level::new(), simd => self.locate_lanes(simd, points, random, log_density, components));
    }

    #[simd]
    fn locate_lanes<S: Simd>(
        &self,
        simd: S,
        points: &[f64],
        random: &mut Generator,
        log_density: &mut [f64],
        components: &mut [usize],
    ) {
        let mut scratch = vec![splat(simd, 0.0); 2 * self.width + self.components.len()];
        let (point, rest) = scratch.split_at_mut(self.width);
        let (solved, terms) = rest.split_at_mut(self.width);
        for ((rows, out), components) in points
            .chunks(LANES * self.width)
            .zip(log_density.chunks_mut(LANES))
            .zip(components.chunks_mut(LANES))
        {
            gather_columns(simd, lane_rows(rows, self.width), point);
            let (peak, total) = self.terms(point, solved, terms);
            store_lanes(peak + ln(total), out);
            for (lane, component) in components.iter_mut().enumerate() {
                *component = choose(terms.iter().map(|term| term[lane]), total[lane] * random.uniform());
            }
        }
    }

    /// Replaces `point` by a draw that is independent of it.
    pub fn draw(&self, random: &mut Generator, point: &mut [f64]) {
        let component = &self.components
            [choose(self.components.iter().map(|component| component.weight), random.uniform())];
        let stretch = (FREEDOM as f64 / chi_square(FREEDOM, random)).sqrt();
        point.iter_mut().for_each(|value| *value = stretch * random.normal());
        component.colour(point);
    }

    /// A Crank-Nicolson step that renews the share `step` of a point, and is reversible under the mixture.
    pub fn glide(&self, component: usize, step: f64, random: &mut Generator, point: &mut [f64]) {
        let component = &self.components[component];
        for (i, row) in component.factor.chunks_exact(self.width).enumerate() {
            point[i] =
                (point[i] - component.mean[i] - row.iter().zip(&point[..i]).map(|(a, b)| a * b).sum::<f64>())
                    / row[i];
        }
        let distance: f64 = point.iter().map(|value| value * value).sum();
        let stretch = step * ((FREEDOM as f64 + distance) / chi_square(FREEDOM + self.width, random)).sqrt();
        let kept = (1.0 - step * step).sqrt();
        point.iter_mut().for_each(|value| *value = kept * *value + stretch * random.normal());
        component.colour(point);
    }
}

fn chi_square(freedom: usize, random: &mut Generator) -> f64 {
    let odd = if freedom % 2 == 1 { random.normal().powi(2) } else { 0.0 };
    odd - 2.0 * (0..freedom / 2).map(|_| random.uniform()).product::<f64>().ln()
}
