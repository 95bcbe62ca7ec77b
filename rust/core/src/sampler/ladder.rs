//! Parallel-tempered differential evolution. Adaptation happens only in the warm-up.

use super::mixture::{Mixture, Places, Scratch};
use crate::bounded::{Frame, Points, Target};
use crate::random::{Generator, choose};
use crate::simd::Simd;

pub const CHAINS: usize = crate::single::WIDTH;
const TARGET_ACCEPTANCE: f64 = 0.2;
const GLIDE_ACCEPTANCE: f64 = 0.25;

#[derive(Clone, Copy, PartialEq)]
enum Move {
    /// A tuned share of the difference between two past states.
    Evolution,
    /// A whole such difference, which can reach another mode.
    Jump,
    /// One parameter drawn afresh from its prior.
    Redraw,
    /// A Gaussian step of the probed widths.
    Walk,
}

const MOVE_SHARES: [(Move, f64); 4] =
    [(Move::Evolution, 0.6), (Move::Jump, 0.08), (Move::Redraw, 0.2), (Move::Walk, 0.12)];

pub struct Rung {
    pub beta: f64,
    pub points: Points,
    /// Past states, whose differences are the steps.
    archive: Vec<f64>,
    pub history: Vec<f64>,
    step: f64,
    tried: usize,
    accepted: usize,
}

pub struct Ladder<S: Simd> {
    pub simd: S,
    pub rungs: Vec<Rung>,
    pub random: Generator,
    pub adapting: bool,
    glide: f64,
    trial: Points,
    places: Places<S>,
    trial_places: Places<S>,
    scratch: Scratch<S>,
}

type Weights = [f64; CHAINS];

/// A NaN ratio is never accepted.
fn accepts(random: &mut Generator, log_ratio: f64) -> bool {
    log_ratio >= 0.0 || (log_ratio > -40.0 && random.uniform() < log_ratio.exp())
}

pub fn prior_draw(bounded: bool, random: &mut Generator) -> f64 {
    if !bounded {
        return random.normal();
    }
    let q = random.uniform();
    (q / (1.0 - q)).ln()
}

impl Rung {
    pub fn new(beta: f64, points: Points) -> Self {
        let step = 2.38 / (2.0 * (points.raw.len() / CHAINS) as f64).sqrt();
        Self { beta, archive: points.raw.clone(), history: Vec::new(), points, step, tried: 0, accepted: 0 }
    }

    /// Tunes the step, and makes the states since the last call the archive.
    pub fn adapt(&mut self) {
        let rate = (self.accepted as f64 + 1.0) / (self.tried as f64 + 1.0 / TARGET_ACCEPTANCE);
        self.step = (self.step * (rate / TARGET_ACCEPTANCE).clamp(0.3, 2.0).powf(0.7)).min(1.5);
        self.tried = 0;
        self.accepted = 0;
        self.archive = std::mem::take(&mut self.history);
    }

    pub fn archive(&self) -> &[f64] {
        &self.archive
    }

    fn add_past_difference(&self, random: &mut Generator, jump: bool, point: &mut [f64]) {
        let width = point.len();
        let count = self.archive.len() / width;
        let first = &self.archive[random.index(count) * width..];
        let second = &self.archive[random.index(count) * width..];
        let share = if jump { 1.0 } else { self.step * (0.2 + 1.6 * random.uniform()) };
        for ((value, a), b) in point.iter_mut().zip(first).zip(second) {
            *value += share * (a - b);
        }
    }

    /// Makes a move of a random kind, and returns the kind.
    fn propose(&self, frame: &Frame, random: &mut Generator, point: &mut [f64]) -> Move {
        let (kind, _) = MOVE_SHARES[choose(MOVE_SHARES.iter().map(|(_, share)| *share), random.uniform())];
        match kind {
            Move::Evolution | Move::Jump => self.add_past_difference(random, kind == Move::Jump, point),
            Move::Redraw => {
                let axis = random.index(point.len());
                point[axis] = frame.raw_of(axis, prior_draw(frame.priors[axis].is_bounded(), random));
            }
            Move::Walk => {
                let size = 3.0 * random.uniform() / (point.len() as f64).sqrt();
                for (value, scale) in point.iter_mut().zip(&frame.scales) {
                    // A hot rung is wider than the probed posterior, but no wider than the prior.
                    let narrowness = self.beta.sqrt().max(scale / 2.0).min(1.0);
                    *value += size * random.normal() / narrowness;
                }
            }
        }
        kind
    }
}

impl<S: Simd> Ladder<S> {
    /// For mixtures of up to this many components.
    pub fn new(simd: S, rungs: Vec<Rung>, random: Generator, components: usize) -> Self {
        let width = rungs[0].points.raw.len() / CHAINS;
        Self {
            simd,
            trial: rungs[0].points.clone(),
            rungs,
            random,
            adapting: true,
            glide: 0.5,
            places: Places::new(simd, width),
            trial_places: Places::new(simd, width),
            scratch: Scratch::new(simd, width, components),
        }
    }

    /// One local move for each chain of a rung.
    pub fn evolve(&mut self, target: &mut Target, rung: usize) {
        let rung = &mut self.rungs[rung];
        let random = &mut self.random;
        let width = target.frame.dimensions();
        let mut moves = [Move::Walk; CHAINS];
        self.trial.raw.copy_from_slice(&rung.points.raw);
        for (point, kind) in self.trial.raw.chunks_exact_mut(width).zip(&mut moves) {
            *kind = rung.propose(&target.frame, random, point);
        }
        target.evaluate(&mut self.trial);
        for (chain, kind) in moves.into_iter().enumerate() {
            // A redraw's proposal density cancels the prior.
            let log_ratio = if kind == Move::Redraw {
                rung.beta * (self.trial.log_likelihood[chain] - rung.points.log_likelihood[chain])
            } else {
                self.trial.log_density(chain, rung.beta) - rung.points.log_density(chain, rung.beta)
            };
            let accepted = accepts(random, log_ratio);
            if accepted {
                rung.points.copy_point(chain, &self.trial, chain);
            }
            if kind == Move::Evolution {
                rung.tried += 1;
                rung.accepted += usize::from(accepted);
            }
        }
    }

    /// `ln(target / mixture)` at each chain's point.
    fn weights(points: &Points, places: &Places<S>) -> Weights {
        std::array::from_fn(|chain| points.log_density(chain, 1.0) - f64::from(places.log_density[chain]))
    }

    /// Moves the cold chains with the mixture: `glides` partial steps, and then an independent draw.
    /// Returns `ln(target / mixture)` at those draws and at the states that follow.
    pub fn leap(&mut self, target: &mut Target, mixture: &Mixture, glides: usize) -> (Weights, Weights) {
        let cold = &mut self.rungs[0].points;
        let random = &mut self.random;
        mixture.locate(self.simd, &cold.raw, random, &mut self.scratch, &mut self.places);
        let mut held = Self::weights(cold, &self.places);
        let mut offered = [0.0; CHAINS];
        for gliding in (0..=glides).map(|turn| turn < glides) {
            if gliding {
                let step = self.glide as f32;
                mixture.glide(self.simd, &self.places, step, random, &mut self.scratch, &mut self.trial.raw);
            } else {
                mixture.draw(self.simd, random, &mut self.scratch, &mut self.trial.raw);
            }
            target.evaluate(&mut self.trial);
            mixture.locate(self.simd, &self.trial.raw, random, &mut self.scratch, &mut self.trial_places);
            offered = Self::weights(&self.trial, &self.trial_places);
            let mut moved = [0.0; CHAINS];
            for chain in 0..CHAINS {
                let accepted = accepts(random, offered[chain] - held[chain]);
                if accepted {
                    cold.copy_point(chain, &self.trial, chain);
                    held[chain] = offered[chain];
                    moved[chain] = 1.0;
                }
                if gliding && self.adapting {
                    let surplus = f64::from(accepted) - GLIDE_ACCEPTANCE;
                    self.glide = (self.glide * (1.0 + 0.02 * surplus)).min(1.0);
                }
            }
            self.places.take(self.simd, &self.trial_places, &moved);
        }
        (offered, held)
    }

    /// Moves every rung, then offers swaps down the ladder from the hottest.
    pub fn temper(&mut self, target: &mut Target) {
        for rung in 0..self.rungs.len() {
            self.evolve(target, rung);
        }
        for upper in (1..self.rungs.len()).rev() {
            let [colder, hotter] = &mut self.rungs[upper - 1..=upper] else { continue };
            let turn = self.random.index(CHAINS);
            for chain in 0..CHAINS {
                let other = (chain + turn) % CHAINS;
                let gain = hotter.points.log_likelihood[other] - colder.points.log_likelihood[chain];
                if accepts(&mut self.random, (colder.beta - hotter.beta) * gain) {
                    self.trial.copy_point(0, &colder.points, chain);
                    colder.points.copy_point(chain, &hotter.points, other);
                    hotter.points.copy_point(other, &self.trial, 0);
                }
            }
        }
    }

    pub fn remember(&mut self) {
        self.rungs.iter_mut().for_each(|rung| rung.history.extend(&rung.points.raw));
    }
}
