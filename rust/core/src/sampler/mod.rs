//! The posterior sampler: seeds, whitening, a tempered warm-up, then chains until they have mixed.
//!
//! The cold chains alternate local moves with steps and draws from a mixture fitted in the warm-up.
//! The draws carry them between modes at the true weights, and give the evidence.

pub mod diagnostics;
mod evidence;
pub mod ladder;
mod mixture;
mod warp;
pub mod whitening;

use crate::bounded::{Frame, Likelihood, Points, Prior, Target};
use crate::random::Generator;
use crate::simd::{Simd, best_level, dispatch};
use crate::{Result, ensure, parallel};
use diagnostics::{Mixing, mixing};
use evidence::bridge;
use ladder::{CHAINS, Ladder, Rung, prior_draw};
use mixture::Mixture;

const SCATTERED_STARTS: usize = 256;
const WALL_MARGIN: f64 = 0.02;
const STEPS_PER_ROUND: usize = 10;
/// Once there is a mixture, its steps go further than local ones, which only keep the chains from sticking.
const LOCAL_MOVE_INTERVAL: usize = 3;
const MIXTURE_POINTS: usize = 2048;

#[derive(Clone, Debug)]
pub struct Effort {
    pub rungs: usize,
    /// Rounds of warm-up with local moves alone, and then with the mixture too.
    pub tempered_rounds: usize,
    pub mixture_rounds: usize,
    /// The most components that the mixture may have.
    pub components: usize,
    /// While sampling, the whole ladder moves once in this many steps; zero leaves it behind.
    pub ladder_interval: usize,
    pub effective_samples: f64,
    pub r_hat: f64,
    pub max_steps: usize,
    /// A run whose evidence is below this stops at the next check, mixed or not.
    pub least_log_evidence: f64,
    /// How many of the first dimensions must reach `effective_samples` and `r_hat`.
    pub watched: usize,
}

pub struct Run {
    pub frame: Frame,
    /// `[steps, CHAINS, dimensions]`
    pub samples: Vec<f64>,
    pub log_likelihood: Vec<f64>,
    pub log_evidence: f64,
    pub log_evidence_error: f64,
    pub flat_axes: Vec<usize>,
    /// The fewest effective samples and the largest R-hat among the watched dimensions.
    pub worst: Mixing,
}

impl Run {
    pub fn marginal(&self, axis: usize) -> Vec<f64> {
        self.samples[axis..].iter().step_by(self.frame.dimensions()).copied().collect()
    }

    pub fn mixing(&self, axis: usize) -> Mixing {
        mixing(&self.marginal(axis), CHAINS)
    }

    fn worst_mixing(&self, watched: usize) -> Mixing {
        let mut worst = Mixing { effective_samples: f64::MAX, r_hat: 0.0 };
        for found in (0..watched).map(|axis| self.mixing(axis)) {
            worst.effective_samples = worst.effective_samples.min(found.effective_samples);
            worst.r_hat = worst.r_hat.max(found.r_hat);
        }
        worst
    }
}

/// Whitens the target's frame, and starts the cold rungs on the modes and the hot ones across the prior.
fn start(
    target: &mut Target,
    starts: &[f64],
    rungs: usize,
    random: &mut Generator,
) -> Result<(Vec<Rung>, Vec<usize>)> {
    let priors = target.frame.priors.clone();
    let width = target.frame.dimensions();
    let scattered =
        (0..SCATTERED_STARTS * width).map(|at| prior_draw(priors[at % width].is_bounded(), random));
    let given =
        starts.iter().enumerate().map(|(at, &value)| priors[at % width].unconstrained(value, WALL_MARGIN));
    let candidates = target.at(scattered.chain(given).collect());
    let seeds = whitening::separated_seeds(&candidates, CHAINS);
    ensure!(!seeds.is_empty(), "the likelihood is not finite at any starting point");
    let modes = whitening::polish(target, seeds);
    let density = |seed: &usize| modes.log_density(*seed, 1.0);
    let best = (0..CHAINS).max_by(|a, b| density(a).total_cmp(&density(b))).unwrap_or(0);
    target.frame.anchors = modes.raw[best * width..][..width].to_vec();
    let flat_axes = whitening::probe(target);

    let mut usable: Vec<usize> =
        (0..candidates.count()).filter(|&at| candidates.log_density(at, 1.0).is_finite()).collect();
    usable.truncate(SCATTERED_STARTS);
    let mut drops: Vec<f64> =
        usable.iter().map(|&at| modes.log_likelihood[best] - candidates.log_likelihood[at]).collect();
    drops.sort_by(f64::total_cmp);
    // The hottest rung roams the better part of the prior.
    let hottest = (2.0 / drops[drops.len() / 4].max(1.0)).clamp(1e-4, 0.1);
    let mut rung = |index: usize| {
        let pick = |points: &Points, at: usize| points.raw[at * width..][..width].to_vec();
        let z = (0..CHAINS).flat_map(|chain| {
            if 2 * index < rungs {
                pick(&modes, chain)
            } else {
                pick(&candidates, usable[(index * CHAINS + chain) % usable.len()])
            }
        });
        let raw = z.enumerate().map(|(at, z)| target.frame.raw_of(at % width, z)).collect();
        Rung::new(hottest.powf(index as f64 / (rungs - 1).max(1) as f64), target.at(raw))
    };
    Ok(((0..rungs).map(&mut rung).collect(), flat_axes))
}

/// Independent draws are accepted less often as dimensions are added, so partial steps take over.
fn glides(dimensions: usize) -> usize {
    (dimensions / 6).clamp(2, 4)
}

fn advance<S: Simd>(ladder: &mut Ladder<S>, target: &mut Target, step: usize, interval: usize) {
    if interval > 0 && step.is_multiple_of(interval) {
        ladder.temper(target)
    } else if step.is_multiple_of(LOCAL_MOVE_INTERVAL) {
        ladder.evolve(target, 0)
    }
}

fn warm_up<S: Simd>(ladder: &mut Ladder<S>, target: &mut Target, effort: &Effort) -> Result<Mixture> {
    let width = target.frame.dimensions();
    for round in 0..effort.tempered_rounds {
        for _ in 0..STEPS_PER_ROUND + round {
            parallel::check_cancelled()?;
            ladder.temper(target);
            ladder.remember();
        }
        ladder.rungs.iter_mut().for_each(Rung::adapt);
    }
    let mut pool = ladder.rungs[0].archive().to_vec();
    let mut mixture = Mixture::fit(ladder.simd, &pool, width, 1, &mut ladder.random);
    // A mixture in more dimensions takes longer to learn.
    for round in 1..=effort.mixture_rounds + width.saturating_sub(2) / 8 {
        for step in 0..(STEPS_PER_ROUND + width) * round.min(4) {
            parallel::check_cancelled()?;
            advance(ladder, target, step, effort.ladder_interval);
            ladder.leap(target, &mixture, glides(width));
            ladder.remember();
        }
        let moving = if effort.ladder_interval > 0 { ladder.rungs.len() } else { 1 };
        ladder.rungs[..moving].iter_mut().for_each(Rung::adapt);
        // The older half of the pool gives way to the new states.
        pool.drain(..pool.len() / (2 * CHAINS * width) * CHAINS * width);
        pool.extend(ladder.rungs[0].archive());
        let stride = (pool.len() / (MIXTURE_POINTS * width)).max(1);
        let thinned: Vec<f64> = pool.chunks(CHAINS * width).step_by(stride).flatten().copied().collect();
        mixture =
            Mixture::fit(ladder.simd, &thinned, width, effort.components.min(round + 1), &mut ladder.random);
    }
    ladder.adapting = false;
    Ok(mixture)
}

/// Samples a posterior. `starts[points, dimensions]` are parameter values worth trying first.
pub fn sample<'a>(
    priors: &[Prior],
    likelihood: &'a mut Likelihood<'a>,
    starts: &[f64],
    effort: &Effort,
    mut random: Generator,
) -> Result<Run> {
    ensure!(
        !priors.is_empty() && priors.len() < 3 * CHAINS,
        "the sampler takes from 1 to {} free parameters; fix some, or join visits with `tie_spots=`",
        3 * CHAINS - 1
    );
    let mut target = Target { frame: Frame::new(priors), likelihood };
    let (rungs, flat_axes) = start(&mut target, starts, effort.rungs, &mut random)?;
    dispatch!(best_level(), simd => run_chains(Ladder::new(simd, rungs, random, effort.components), target, effort, flat_axes))
}

fn run_chains<S: Simd>(
    mut ladder: Ladder<S>,
    mut target: Target,
    effort: &Effort,
    flat_axes: Vec<usize>,
) -> Result<Run> {
    let mixture = warm_up(&mut ladder, &mut target, effort)?;
    let mut run = Run {
        frame: target.frame.clone(),
        samples: Vec::new(),
        log_likelihood: Vec::new(),
        log_evidence: 0.0,
        log_evidence_error: 0.0,
        flat_axes,
        worst: Mixing { effective_samples: 0.0, r_hat: f64::MAX },
    };
    let mut offered = Vec::new();
    let mut held = Vec::new();
    let evidence_of =
        |held: &[f64], offered: &[f64]| bridge(held, mixing(held, CHAINS).effective_samples, offered);
    let mut done = 0;
    let mut planned = (effort.effective_samples as usize / 8).max(32).min(effort.max_steps);
    while done < planned {
        for step in done..planned {
            parallel::check_cancelled()?;
            advance(&mut ladder, &mut target, step, effort.ladder_interval);
            let weights = ladder.leap(&mut target, &mixture, glides(run.frame.dimensions()));
            offered.extend(weights.0);
            held.extend(weights.1);
            run.samples.extend(&ladder.rungs[0].points.values);
            run.log_likelihood.extend(&ladder.rungs[0].points.log_likelihood);
        }
        done = planned;
        run.worst = run.worst_mixing(effort.watched);
        let by_r_hat = (run.worst.r_hat - 1.0) / (effort.r_hat - 1.0);
        let shortfall = by_r_hat.max(effort.effective_samples / run.worst.effective_samples);
        let least = effort.least_log_evidence;
        let is_hopeless = least.is_finite() && evidence_of(&held, &offered).log < least;
        if shortfall > 1.0 && !is_hopeless {
            planned = ((done as f64 * (1.1 * shortfall).clamp(1.2, 3.0)) as usize).min(effort.max_steps);
        }
    }
    let evidence = evidence_of(&held, &offered);
    run.log_evidence = evidence.log;
    run.log_evidence_error = evidence.log_error;
    Ok(run)
}
