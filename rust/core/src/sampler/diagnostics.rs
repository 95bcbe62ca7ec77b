//! Effective sample size, split R-hat and the bridge-sampling evidence.

use crate::simd::*;

pub struct Mixing {
    pub effective_samples: f64,
    pub r_hat: f64,
}

/// For `draws[steps, chains]`, with each chain split in two (Vehtari et al. 2021, without ranks).
pub fn mixing(draws: &[f64], chains: usize) -> Mixing {
    let length = draws.len() / chains / 2;
    let mut centred = draws[..2 * length * chains].to_vec();
    let mut means = Vec::new();
    for half in centred.chunks_mut(length * chains) {
        for chain in 0..chains {
            let mean = half[chain..].iter().step_by(chains).sum::<f64>() / length as f64;
            half[chain..].iter_mut().step_by(chains).for_each(|value| *value -= mean);
            means.push(mean);
        }
    }
    let total = centred.len() as f64;
    let autocovariance = |lag: usize| {
        let lagged = |half: &[f64]| dispatch!(Level::new(), simd => dot(simd, &half[lag * chains..], half));
        centred.chunks(length * chains).map(lagged).sum::<f64>() / total
    };
    let grand = means.iter().sum::<f64>() / means.len() as f64;
    let between = means.iter().map(|mean| (mean - grand).powi(2)).sum::<f64>() / (means.len() - 1) as f64;
    let within = autocovariance(0) * length as f64 / (length - 1) as f64;
    let pooled = autocovariance(0) + between;
    if within <= 0.0 {
        return Mixing { effective_samples: 1.0, r_hat: f64::MAX };
    }
    // Geyer's initial monotone sequence.
    let mut time = -1.0;
    let mut previous = f64::INFINITY;
    for lag in (0..length - 1).step_by(2) {
        let pair = 2.0 - (2.0 * within - autocovariance(lag) - autocovariance(lag + 1)) / pooled;
        if pair <= 0.0 {
            break;
        }
        previous = previous.min(pair);
        time += 2.0 * previous;
    }
    Mixing { effective_samples: total / time.max(1.0), r_hat: (pooled / within).sqrt() }
}

/// Meng and Wong's iteration, from `ln(target / proposal)` at draws of each. Returns ln Z and its error.
pub fn bridge(at_posterior: &[f64], effective: f64, at_proposal: &[f64]) -> (f64, f64) {
    let pivot = at_posterior.iter().sum::<f64>() / at_posterior.len() as f64;
    let ratios = |logs: &[f64]| -> Vec<f64> {
        logs.iter().map(|&log| if log.is_nan() { 0.0 } else { (log - pivot).min(300.0).exp() }).collect()
    };
    let posterior = ratios(at_posterior);
    let proposal = ratios(at_proposal);
    let share = effective / (effective + proposal.len() as f64);
    let mut evidence = 1.0;
    let mut variance = 0.0;
    for _ in 0..50 {
        let mean_and_relative_variance = |ratios: &[f64], weighted: bool| {
            let terms = ratios
                .iter()
                .map(|&r| if weighted { r } else { 1.0 } / (share * r + (1.0 - share) * evidence));
            let (sum, squares) =
                terms.fold((0.0, 0.0), |(sum, squares), term| (sum + term, squares + term * term));
            (sum / ratios.len() as f64, squares * ratios.len() as f64 / (sum * sum) - 1.0)
        };
        let above = mean_and_relative_variance(&proposal, true);
        let below = mean_and_relative_variance(&posterior, false);
        variance = above.1 / proposal.len() as f64 + below.1 / effective;
        let previous = std::mem::replace(&mut evidence, (above.0 / below.0).max(1e-300));
        if (evidence / previous - 1.0).abs() < 1e-3 {
            break;
        }
    }
    (pivot + evidence.ln(), variance.abs().min(1e6).sqrt())
}
