//! The posterior summaries of eight observations, one in each lane.

use super::families::rescaled;
use super::screening::{SKETCH, sketch};
use super::{Problem, Source};
use crate::simd::*;

/// Lets a cumulative mass that equals a quantile but for rounding reach it.
const TIE: f64 = 1.0 - 1e-14;

pub struct Tile<S: Simd> {
    pub whitened: Vec<f64>,
    pub points: Vec<Vector<S>>,
    all_ranks: Vec<usize>,
    /// The ranks that one family cannot rule out, and their chi-squares against its base.
    listed: Vec<usize>,
    distances: Vec<Vector<S>>,
    /// The ranks that matter to one member, and their chi-squares, then their weights.
    ranks: Vec<usize>,
    values: Vec<Vector<S>>,
    /// By rank, summed over nuisances.
    mass: Vec<Vector<S>>,
}

/// One family's part of the support, by rank.
#[derive(Clone, Copy)]
struct Part<'a> {
    templates: &'a [f64],
    lengths: &'a [f64],
    scales: &'a [f64],
}

/// Running results, over the nuisances so far.
struct Totals<S: Simd> {
    best: Vector<S>,
    envelope: (Vector<S>, Vector<S>),
}

#[inline(always)]
fn minimum<S: Simd>(values: &[Vector<S>]) -> Vector<S> {
    let (mut least, mut other) = (values[0], values[0]);
    for &value in values {
        (least, other) = (other, least.min(value));
    }
    least.min(other)
}

/// The smallest labels at which the cumulative weight reaches `tail` and `1 - tail` of `total`.
#[inline(always)]
fn central_interval<S: Simd>(
    problem: &Problem,
    ranks: &[usize],
    weights: &[Vector<S>],
    total: Vector<S>,
) -> (Vector<S>, Vector<S>) {
    let zero = splat(total.simd, 0.0);
    let targets = (total * (problem.tail * TIE), total * ((1.0 - problem.tail) * TIE));
    let (mut below, mut lower, mut upper) = (zero, zero, zero);
    for (&rank, &weight) in ranks.iter().zip(weights) {
        let label = splat(total.simd, problem.labels[rank]);
        lower = below.simd_lt(targets.0).select(label, lower);
        upper = below.simd_lt(targets.1).select(label, upper);
        below += weight;
    }
    (lower, upper)
}

/// Lists the positions whose value is at most `limit` in any lane, and returns how many there are.
#[inline(always)]
fn list_within<S: Simd>(values: &[Vector<S>], limit: Vector<S>, positions: &mut [usize]) -> usize {
    let mut kept = 0;
    for (at, value) in values.iter().enumerate() {
        positions[kept] = at;
        kept += usize::from(value.simd_le(limit).any_true());
    }
    kept
}

impl<S: Simd> Tile<S> {
    pub fn new(simd: S, problem: &Problem) -> Self {
        let (zero, ranks) = (splat(simd, 0.0), problem.labels.len());
        Self {
            whitened: vec![0.0; LANES * problem.bins],
            points: vec![zero; problem.bins],
            all_ranks: (0..ranks).collect(),
            listed: vec![0; ranks],
            distances: vec![zero; ranks],
            ranks: vec![0; ranks],
            values: vec![zero; ranks],
            mass: vec![zero; ranks],
        }
    }

    /// Lists the ranks whose sketches are too near to rule out, and returns how many there are.
    #[simd]
    fn shortlist(
        &mut self,
        simd: S,
        (own, length): (&[Vector<S>], Vector<S>),
        sketches: &[f64],
        part: Part,
        cutoff: f64,
    ) -> usize {
        distances(simd, sketches, &self.all_ranks, own, &mut self.distances);
        let nearest = list_within(&self.distances, minimum(&self.distances), &mut self.listed).min(LANES);
        let mut exact = [splat(simd, 0.0); LANES];
        distances(simd, part.templates, &self.listed[..nearest], &self.points, &mut exact);
        // `values` gathers each rank's smallest excess over any member's limit.
        self.values.fill(splat(simd, 1.0));
        for &scale in part.scales {
            let mut best = splat(simd, f64::INFINITY);
            for (&rank, &distance) in self.listed[..nearest].iter().zip(&exact) {
                best = best.min(rescaled(distance, length, part.lengths[rank], scale));
            }
            // A remainder's length keeps only half its digits, so leave room in proportion to the lengths.
            let reach = (best + cutoff).sqrt();
            let reach = (reach + length.sqrt()).mul_add(1e-5, reach);
            let (shared, slope) =
                (length * (1.0 - scale) - reach * reach, splat(simd, scale * (scale - 1.0)));
            for ((excess, bound), &template) in self.values.iter_mut().zip(&self.distances).zip(part.lengths)
            {
                *excess = excess.min(bound.mul_add(scale, slope.mul_add(template, shared)));
            }
        }
        list_within(&self.values, splat(simd, 0.0), &mut self.listed)
    }

    /// Adds the nuisance whose chi-squares, for the first `count` listed ranks, are in `values`.
    #[inline(always)]
    fn add_nuisance(&mut self, simd: S, problem: &Problem, count: usize, totals: &mut Totals<S>) {
        let (zero, best) = (splat(simd, 0.0), minimum(&self.values[..count]));
        let kept = list_within(&self.values[..count], best + problem.cutoff, &mut self.ranks);
        let (ranks, values, mut total) = (&mut self.ranks[..kept], &mut self.values[..], zero);
        for (at, rank) in ranks.iter_mut().enumerate() {
            let chi2 = values[*rank];
            let weight = chi2.simd_le(best + problem.cutoff).select(exp((best - chi2) * 0.5), zero);
            (values[at], *rank, total) = (weight, self.listed[*rank], total + weight);
        }
        let (lower, upper) = central_interval(problem, ranks, values, total);
        totals.envelope = (totals.envelope.0.min(lower), totals.envelope.1.max(upper));
        // The floors keep products of weights clear of subnormal numbers, which are slow.
        if best.simd_lt(totals.best).any_true() {
            let change = ((best - totals.best) * 0.5).min(0.0);
            let rescale = change.simd_gt(-60.0).select(exp(change), zero);
            for mass in &mut self.mass {
                *mass *= rescale;
            }
            totals.best = totals.best.min(best);
        }
        let scale = exp(((totals.best - best) * 0.5).max(-120.0));
        for (&rank, &weight) in ranks.iter().zip(values.iter()) {
            self.mass[rank] = weight.mul_add(scale, self.mass[rank]);
        }
    }

    #[simd]
    fn add_table(
        &mut self,
        simd: S,
        problem: &Problem,
        (table, observations): (&[f64], usize),
        totals: &mut Totals<S>,
    ) {
        self.listed.copy_from_slice(&self.all_ranks);
        for nuisance in 0..problem.nuisances {
            for (value, state) in self.values.iter_mut().zip(&problem.states) {
                let row = &table[(state * problem.nuisances + nuisance) * observations..][..observations];
                *value = splat(simd, row[0]);
                (1..observations).for_each(|lane| value[lane] = row[lane]);
            }
            self.add_nuisance(simd, problem, problem.states.len(), totals);
        }
    }

    #[simd]
    fn add_templates(
        &mut self,
        simd: S,
        problem: &Problem,
        support: &super::Templates,
        totals: &mut Totals<S>,
    ) {
        let (states, mut length, mut screen) =
            (problem.states.len(), splat(simd, 0.0), support.screen.as_ref());
        for value in &self.points {
            length = value.mul_add(*value, length);
        }
        let own = screen.map_or([length; SKETCH], |screen| sketch(simd, &screen.basis, &self.points));
        for (index, family) in support.families.iter().enumerate() {
            let first = index * states;
            let part = Part {
                templates: &support.whitened[first * problem.bins..],
                lengths: &support.lengths[first..],
                scales: &family.scales,
            };
            let mut count = states;
            if let Some(sketched) = screen {
                count = self.shortlist(
                    simd,
                    (&own, length),
                    &sketched.sketches[first * SKETCH..],
                    part,
                    problem.cutoff,
                );
                // A screen that costs more than it saves is dropped, which changes no result.
                screen = screen.filter(|_| count * problem.bins < states * (problem.bins - SKETCH));
            } else {
                self.listed.copy_from_slice(&self.all_ranks);
            }
            distances(simd, part.templates, &self.listed[..count], &self.points, &mut self.distances);
            for &scale in part.scales {
                for ((value, &distance), &rank) in
                    self.values.iter_mut().zip(&self.distances).zip(&self.listed[..count])
                {
                    *value = rescaled(distance, length, part.lengths[rank], scale).max(0.0);
                }
                self.add_nuisance(simd, problem, count, totals);
            }
        }
    }

    /// Writes `out[observations, SUMMARIES]` for the observations in `points`.
    #[simd]
    pub fn summarise(&mut self, simd: S, problem: &Problem, source: &Source, out: &mut [f64]) {
        let (zero, infinity) = (splat(simd, 0.0), splat(simd, f64::INFINITY));
        let mut totals = Totals { best: infinity, envelope: (infinity, -infinity) };
        self.mass.fill(zero);
        match source {
            Source::Table(table, observations) => {
                self.add_table(simd, problem, (table, *observations), &mut totals)
            }
            Source::Templates(templates) => self.add_templates(simd, problem, templates, &mut totals),
        }
        let (mut total, mut moment) = (zero, zero);
        for (mass, &label) in self.mass.iter().zip(&problem.labels) {
            total += *mass;
            moment = mass.mul_add(label, moment);
        }
        let (lower, upper) = central_interval(problem, &self.all_ranks, &self.mass, total);
        let log_evidence = ln(total / (problem.states.len() * problem.nuisances) as f64) - totals.best * 0.5;
        scatter_columns(
            &[moment / total, lower, upper, totals.envelope.0, totals.envelope.1, totals.best, log_evidence],
            out,
        );
    }
}
