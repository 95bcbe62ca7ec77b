//! Whether chains have mixed: the R-hat and bulk effective sample size of Vehtari et al. (2021).

use crate::simd::*;

pub struct Mixing {
    pub effective_samples: f64,
    pub r_hat: f64,
}

/// Chains cut in two, each half about its own mean.
struct SplitChains {
    /// `[2, length, chains]`
    centred: Vec<f64>,
    chains: usize,
    length: usize,
    /// The mean variance within a half.
    within: f64,
    /// The variance of the target, estimated from within and between the halves.
    pooled: f64,
}

impl SplitChains {
    fn new(mut draws: Vec<f64>, chains: usize) -> Self {
        let length = draws.len() / chains / 2;
        let mut means = Vec::new();
        for half in draws.chunks_mut(length * chains) {
            for chain in 0..chains {
                let mean = half[chain..].iter().step_by(chains).sum::<f64>() / length as f64;
                half[chain..].iter_mut().step_by(chains).for_each(|value| *value -= mean);
                means.push(mean);
            }
        }
        let grand = means.iter().sum::<f64>() / means.len() as f64;
        let between = means.iter().map(|mean| (mean - grand).powi(2)).sum::<f64>() / (means.len() - 1) as f64;
        let variance = dispatch!(best_level(), simd => dot(simd, &draws, &draws)) / draws.len() as f64;
        let within = variance * length as f64 / (length - 1) as f64;
        Self { centred: draws, chains, length, within, pooled: variance + between }
    }

    fn is_stuck(&self) -> bool {
        self.within <= 1e-20 * self.pooled
    }

    fn r_hat(&self) -> f64 {
        if self.is_stuck() { f64::MAX } else { (self.pooled / self.within).sqrt() }
    }

    fn autocorrelation(&self, lag: usize) -> f64 {
        let lagged =
            |half: &[f64]| dispatch!(best_level(), simd => dot(simd, &half[lag * self.chains..], half));
        let products: f64 = self.centred.chunks(self.length * self.chains).map(lagged).sum();
        1.0 - (self.within - products / self.centred.len() as f64) / self.pooled
    }

    /// By Geyer's initial monotone sequence. It is never more than the number of draws.
    fn effective_samples(&self) -> f64 {
        if self.is_stuck() {
            return 1.0;
        }
        let mut time: f64 = -1.0;
        let mut smallest_pair = f64::INFINITY;
        for lag in (0..self.length - 1).step_by(2) {
            let pair = self.autocorrelation(lag) + self.autocorrelation(lag + 1);
            if pair <= 0.0 {
                break;
            }
            smallest_pair = smallest_pair.min(pair);
            time += 2.0 * smallest_pair;
        }
        self.centred.len() as f64 / time.max(1.0)
    }
}

/// The standard normal's quantile, to 5e-4 (Abramowitz and Stegun 26.2.23).
fn normal_quantile(probability: f64) -> f64 {
    let t = (-2.0 * probability.min(1.0 - probability).ln()).sqrt();
    let numerator = 2.515517 + t * (0.802853 + t * 0.010328);
    let denominator = 1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308));
    (t - numerator / denominator).copysign(probability - 0.5)
}

/// Gives each draw the normal quantile of its rank. `sorted` holds each value with its place; ties share.
fn normal_scores(sorted: &[(f64, usize)]) -> Vec<f64> {
    let mut scores = vec![0.0; sorted.len()];
    let mut below = 0;
    for ties in sorted.chunk_by(|a, b| a.0 == b.0) {
        let rank = below as f64 + (ties.len() + 1) as f64 / 2.0;
        let score = normal_quantile((rank - 0.375) / (sorted.len() as f64 + 0.25));
        ties.iter().for_each(|&(_, place)| scores[place] = score);
        below += ties.len();
    }
    scores
}

/// For `draws[steps, chains]`. R-hat is the larger of those of the ranks, which sees chains in different
/// places, and of the ranks of distances from the median, which sees chains of different widths.
pub fn mixing(draws: &[f64], chains: usize) -> Mixing {
    let half = draws.len() / chains / 2 * chains;
    let both_halves = draws[..half].iter().chain(&draws[draws.len() - half..]);
    let mut sorted: Vec<(f64, usize)> = both_halves.copied().zip(0..).collect();
    sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let bulk = SplitChains::new(normal_scores(&sorted), chains);

    let median = (sorted[half - 1].0 + sorted[half].0) / 2.0;
    sorted.iter_mut().for_each(|(value, _)| *value = (*value - median).abs());
    // The distances are two sorted runs, which the stable sort only has to merge.
    sorted[..half].reverse();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let folded = SplitChains::new(normal_scores(&sorted), chains);

    Mixing { effective_samples: bulk.effective_samples(), r_hat: bulk.r_hat().max(folded.r_hat()) }
}
