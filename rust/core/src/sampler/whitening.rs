//! Finding the modes, anchoring the frame on the best, and scaling each axis to its width there.

use crate::bounded::{Points, Target};

const PROBE_REACH: (f64, f64) = (1e-14, 1e9);
const PROBE_ROUNDS: usize = 8;
const PROBE_STEPS: usize = 24;
/// The curvature is held to this, and so the width to half of it.
const PROBE_TOLERANCE: f64 = 0.06;
const MAX_POLISH_SWEEPS: usize = 100;
/// Seeds must differ by this much in `z` on some axis.
const SEPARATION: f64 = 1.0;

/// The best candidates that are not near a better one; they repeat if too few are apart.
pub fn separated_seeds(candidates: &Points, count: usize) -> Vec<f64> {
    let width = candidates.raw.len() / candidates.count();
    let mut order: Vec<usize> =
        (0..candidates.count()).filter(|&at| candidates.log_density(at, 1.0).is_finite()).collect();
    order.sort_by(|&a, &b| candidates.log_likelihood[b].total_cmp(&candidates.log_likelihood[a]));
    let mut seeds: Vec<f64> = Vec::new();
    for point in order.iter().map(|&at| &candidates.raw[at * width..][..width]) {
        let apart = |seed: &[f64]| seed.iter().zip(point).any(|(a, b)| (a - b).abs() > SEPARATION);
        if seeds.len() < count * width && seeds.chunks(width).all(apart) {
            seeds.extend(point);
        }
    }
    seeds.iter().copied().cycle().take(count * width).collect()
}

/// Climbs from every seed at once, by a coordinate search whose steps grow and shrink.
pub fn polish(target: &mut Target, seeds: Vec<f64>) -> Points {
    let width = target.frame.dimensions();
    let mut points = target.at(seeds);
    let mut steps = vec![0.5; points.raw.len()];
    let mut trial = points.clone();
    for _ in 0..MAX_POLISH_SWEEPS {
        // Done when no step, kept or refused, still changes the density much for the leading seeds.
        let mut largest = vec![0.0f64; points.count()];
        for axis in 0..width {
            trial.raw.copy_from_slice(&points.raw);
            (axis..steps.len()).step_by(width).for_each(|at| trial.raw[at] += steps[at]);
            target.evaluate(&mut trial);
            for (seed, largest) in largest.iter_mut().enumerate() {
                let gain = trial.log_density(seed, 1.0) - points.log_density(seed, 1.0);
                *largest = largest.max(gain.abs().min(1e9));
                steps[seed * width + axis] *= if gain > 0.0 { 1.6 } else { -0.5 };
                if gain > 0.0 {
                    points.copy_point(seed, &trial, seed);
                }
            }
        }
        if 2 * largest.iter().filter(|&&change| change < 1.0).count() > largest.len() {
            break;
        }
    }
    points
}

/// One axis's search for the step whose curvature `2 lp(0) - lp(h) - lp(-h)` is one.
struct Search {
    step: f64,
    bracket: (f64, f64),
    done: bool,
}

impl Search {
    fn update(&mut self, curvature: f64) {
        if (curvature - 1.0).abs() < PROBE_TOLERANCE {
            self.step /= curvature.sqrt();
            self.done = true;
            return;
        }
        // A NaN or infinite drop means that the step went too far.
        if curvature < 1.0 {
            self.bracket.0 = self.step;
        } else {
            self.bracket.1 = self.step;
        }
        let (low, high) = self.bracket;
        let guess = self.step * curvature.max(0.0).sqrt().recip().clamp(1e-4, 1e4);
        let bisect = !(low < guess && guess < high) || (low > 0.0 && high < 16.0 * low);
        let next =
            if bisect && low > 0.0 && high.is_finite() { (low * high).sqrt() } else { guess.min(high / 2.0) };
        self.done = high < 1.02 * low || next.clamp(PROBE_REACH.0, PROBE_REACH.1) == self.step;
        self.step = next.clamp(PROBE_REACH.0, PROBE_REACH.1);
    }
}

/// Multiplies each scale by its axis's width at the anchor. Returns the axes that stayed flat.
pub fn probe(target: &mut Target) -> Vec<usize> {
    let width = target.frame.dimensions();
    let mut open: Vec<usize> = (0..width).collect();
    for _ in 0..PROBE_ROUNDS {
        let mut searches: Vec<Search> =
            open.iter().map(|_| Search { step: 1.0, bracket: (0.0, f64::INFINITY), done: false }).collect();
        for _ in 0..PROBE_STEPS {
            let active: Vec<usize> = (0..open.len()).filter(|&at| !searches[at].done).collect();
            if active.is_empty() {
                break;
            }
            let mut raw = vec![0.0; (1 + 2 * active.len()) * width];
            for (pair, &at) in active.iter().enumerate() {
                raw[(2 * pair + 1) * width + open[at]] = searches[at].step;
                raw[(2 * pair + 2) * width + open[at]] = -searches[at].step;
            }
            let points = target.at(raw);
            let density = |point: usize| points.log_density(point, 1.0);
            for (pair, &at) in active.iter().enumerate() {
                let curvature = 2.0 * density(0) - density(2 * pair + 1) - density(2 * pair + 2);
                searches[at].update(if curvature.is_nan() { f64::INFINITY } else { curvature });
            }
        }
        let mut at_reach = Vec::new();
        for (&axis, search) in open.iter().zip(&searches) {
            target.frame.scales[axis] *= search.step;
            if search.step == PROBE_REACH.0 || search.step == PROBE_REACH.1 {
                at_reach.push(axis);
            }
        }
        open = at_reach;
    }
    open
}
