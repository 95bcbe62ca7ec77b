//! The evidence by bridge sampling (Meng and Wong 1996).

const MAX_ITERATIONS: usize = 50;
const TOLERANCE: f64 = 1e-3;

pub struct Evidence {
    pub log: f64,
    pub log_error: f64,
}

struct Average {
    mean: f64,
    /// The variance of the terms over their squared mean.
    relative_variance: f64,
}

fn average(terms: impl ExactSizeIterator<Item = f64>) -> Average {
    let count = terms.len() as f64;
    let mut sum = 0.0;
    let mut squares = 0.0;
    for term in terms {
        sum += term;
        squares += term * term;
    }
    Average { mean: sum / count, relative_variance: squares * count / (sum * sum) - 1.0 }
}

/// From `ln(target / proposal)` at draws of each. The posterior's draws count as `effective` independent ones.
pub fn bridge(at_posterior: &[f64], effective: f64, at_proposal: &[f64]) -> Evidence {
    let pivot = at_posterior.iter().sum::<f64>() / at_posterior.len() as f64;
    let ratio = |log: &f64| if log.is_nan() { 0.0 } else { (log - pivot).min(300.0).exp() };
    let posterior: Vec<f64> = at_posterior.iter().map(ratio).collect();
    let proposal: Vec<f64> = at_proposal.iter().map(ratio).collect();
    let share = effective / (effective + proposal.len() as f64);
    let mut evidence = 1.0;
    let mut variance = 0.0;
    for _ in 0..MAX_ITERATIONS {
        let previous = evidence;
        let weight = |ratio: f64| 1.0 / (share * ratio + (1.0 - share) * previous);
        let above = average(proposal.iter().map(|&ratio| ratio * weight(ratio)));
        let below = average(posterior.iter().map(|&ratio| weight(ratio)));
        evidence = (above.mean / below.mean).max(1e-300);
        variance = above.relative_variance / proposal.len() as f64 + below.relative_variance / effective;
        if (evidence / previous - 1.0).abs() < TOLERANCE {
            break;
        }
    }
    Evidence { log: pivot + evidence.ln(), log_error: variance.abs().min(1e6).sqrt() }
}
