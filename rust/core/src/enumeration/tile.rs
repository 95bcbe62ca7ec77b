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
    /// One for each subset.
    totals: Vec<Totals<S>>,
    summaries: Vec<Vector<S>>,
}

/// One family's part of the support, by rank.
#[derive(Clone, Copy)]
struct Part<'a> {
    templates: &'a [f64],
    lengths: &'a [f64],
    members: &'a [(usize, f64)],
}

/// Running results, over the nuisances so far.
#[derive(Clone)]
struct Totals<S: Simd> {
    /// By rank.
    mass: Vec<Vector<S>>,
    best: Vector<S>,
    envelope: (Vector<S>, Vector<S>),
}

#[inline(always)]
fn minimum<S: Simd>(values: &[Vector<S>]) -> Vector<S> {
    let mut least = Alternating(values[0], values[0]);
    for &value in values {
        least.keep_least(value);
    }
    least.0.min(least.1)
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
    let mut below = zero;
    let mut lower = zero;
    let mut upper = zero;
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
        let zero = splat(simd, 0.0);
        let ranks = problem.labels.len();
        Self {
            whitened: vec![0.0; LANES * problem.bins],
            points: vec![zero; problem.bins],
            all_ranks: (0..ranks).collect(),
            listed: vec![0; ranks],
            distances: vec![zero; ranks],
            ranks: vec![0; ranks],
            values: vec![zero; ranks],
            totals: vec![
                Totals { mass: vec![zero; ranks], best: zero, envelope: (zero, zero) };
                problem.exclusions.len()
            ],
            summaries: Vec::new(),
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
        problem: &Problem,
    ) -> usize {
        distances(simd, sketches, &self.all_ranks, own, &mut self.distances);
        // The best state that every subset holds bounds the best of each.
        for ((value, &bound), &exclusion) in
            self.values.iter_mut().zip(&self.distances).zip(&problem.common_exclusion)
        {
            *value = bound + exclusion;
        }
        let nearest = list_within(&self.values, minimum(&self.values), &mut self.listed).min(LANES);
        let mut exact = [splat(simd, 0.0); LANES];
        distances(simd, part.templates, &self.listed[..nearest], &self.points, &mut exact);
        // `values` gathers each rank's smallest excess over any member's limit.
        self.values.fill(splat(simd, 1.0));
        for &(_, scale) in part.members {
            let mut best = splat(simd, f64::INFINITY);
            for (&rank, &distance) in self.listed[..nearest].iter().zip(&exact) {
                best = best.min(rescaled(distance, length, part.lengths[rank], scale));
            }
            // A remainder's length keeps only half its digits, so leave room in proportion to the lengths.
            let reach = (best + problem.cutoff).sqrt();
            let reach = (reach + length.sqrt()).mul_add(1e-5, reach);
            let shared = length * (1.0 - scale) - reach * reach;
            let slope = splat(simd, scale * (scale - 1.0));
            for ((excess, bound), &template) in self.values.iter_mut().zip(&self.distances).zip(part.lengths)
            {
                *excess = excess.min(bound.mul_add(scale, slope.mul_add(template, shared)));
            }
        }
        list_within(&self.values, splat(simd, 0.0), &mut self.listed)
    }

    /// Adds the nuisance whose chi-squares, for the first `count` listed ranks, are in `values`.
    #[inline(always)]
    fn add_nuisance(&mut self, simd: S, problem: &Problem, count: usize, subset: usize) {
        let totals = &mut self.totals[subset];
        let zero = splat(simd, 0.0);
        let best = minimum(&self.values[..count]);
        let kept = list_within(&self.values[..count], best + problem.cutoff, &mut self.ranks);
        let ranks = &mut self.ranks[..kept];
        let values = &mut self.values[..];
        let mut total = zero;
        for (at, rank) in ranks.iter_mut().enumerate() {
            let chi2 = values[*rank];
            let weight = chi2.simd_le(best + problem.cutoff).select(exp((best - chi2) * 0.5), zero);
            values[at] = weight;
            *rank = self.listed[*rank];
            total += weight;
        }
        let (lower, upper) = central_interval(problem, ranks, values, total);
        totals.envelope = (totals.envelope.0.min(lower), totals.envelope.1.max(upper));
        // The floors keep products of weights clear of subnormal numbers, which are slow.
        if best.simd_lt(totals.best).any_true() {
            let change = ((best - totals.best) * 0.5).min(0.0);
            let rescale = change.simd_gt(-60.0).select(exp(change), zero);
            for mass in &mut totals.mass {
                *mass *= rescale;
            }
            totals.best = totals.best.min(best);
        }
        let scale = exp(((totals.best - best) * 0.5).max(-120.0));
        for (&rank, &weight) in ranks.iter().zip(values.iter()) {
            totals.mass[rank] = weight.mul_add(scale, totals.mass[rank]);
        }
    }

    #[simd]
    fn add_table(&mut self, simd: S, problem: &Problem, (table, observations): (&[f64], usize)) {
        self.listed.copy_from_slice(&self.all_ranks);
        for nuisance in 0..problem.nuisances {
            for (distance, state) in self.distances.iter_mut().zip(&problem.states) {
                let row = &table[(state * problem.nuisances + nuisance) * observations..][..observations];
                *distance = splat(simd, row[0]);
                (1..observations).for_each(|lane| distance[lane] = row[lane]);
            }
            self.add_to_subsets(simd, problem, nuisance, problem.states.len(), None);
        }
    }

    /// Adds a nuisance to the subsets that hold it. Its chi-squares are `distances`, perhaps rescaled.
    #[inline(always)]
    fn add_to_subsets(
        &mut self,
        simd: S,
        problem: &Problem,
        nuisance: usize,
        count: usize,
        rescaling: Option<(Vector<S>, &[f64], f64)>,
    ) {
        for (subset, exclusion) in problem.exclusions.iter().enumerate() {
            if problem.support.subsets[subset].nuisance.is_some_and(|only| only != nuisance) {
                continue;
            }
            for ((value, &distance), &rank) in
                self.values.iter_mut().zip(&self.distances).zip(&self.listed[..count])
            {
                *value = match rescaling {
                    Some((own, lengths, scale)) => {
                        rescaled(distance, own, lengths[rank], scale).max(exclusion[rank])
                    }
                    None => distance.max(exclusion[rank]),
                };
            }
            self.add_nuisance(simd, problem, count, subset);
        }
    }

    #[simd]
    fn add_templates(&mut self, simd: S, problem: &Problem, support: &super::Templates) {
        let states = problem.states.len();
        let mut length = splat(simd, 0.0);
        let mut screen = support.screen.as_ref();
        for value in &self.points {
            length = value.mul_add(*value, length);
        }
        let own = screen.map_or([length; SKETCH], |screen| sketch(simd, &screen.basis, &self.points));
        for (index, family) in support.families.iter().enumerate() {
            let first = index * states;
            let part = Part {
                templates: &support.whitened[first * problem.bins..],
                lengths: &support.lengths[first..],
                members: &family.members,
            };
            let mut count = states;
            if let Some(sketched) = screen {
                count =
                    self.shortlist(simd, (&own, length), &sketched.sketches[first * SKETCH..], part, problem);
                // A screen that costs more than it saves is dropped, which changes no result.
                screen = screen.filter(|_| count * problem.bins < states * (problem.bins - SKETCH));
            } else {
                self.listed.copy_from_slice(&self.all_ranks);
            }
            distances(simd, part.templates, &self.listed[..count], &self.points, &mut self.distances);
            for &(nuisance, scale) in part.members {
                self.add_to_subsets(simd, problem, nuisance, count, Some((length, part.lengths, scale)));
            }
        }
    }

    /// Writes `out[observations, subsets, SUMMARIES]` for the observations in `points`.
    #[simd]
    pub fn summarise(&mut self, simd: S, problem: &Problem, source: &Source, out: &mut [f64]) {
        let zero = splat(simd, 0.0);
        let infinity = splat(simd, f64::INFINITY);
        for totals in &mut self.totals {
            totals.mass.fill(zero);
            totals.best = infinity;
            totals.envelope = (infinity, -infinity);
        }
        match source {
            Source::Table(table, observations) => self.add_table(simd, problem, (table, *observations)),
            Source::Templates(templates) => self.add_templates(simd, problem, templates),
        }
        self.summaries.clear();
        for ((totals, subset), exclusion) in
            self.totals.iter().zip(problem.support.subsets).zip(&problem.exclusions)
        {
            let mut total = zero;
            let mut moment = zero;
            for (mass, &label) in totals.mass.iter().zip(&problem.labels) {
                total += *mass;
                moment = mass.mul_add(label, moment);
            }
            let (lower, upper) = central_interval(problem, &self.all_ranks, &totals.mass, total);
            let candidates = exclusion.iter().filter(|&&excluded| excluded == 0.0).count()
                * subset.nuisance.map_or(problem.nuisances, |_| 1);
            let log_evidence = ln(total / candidates as f64) - totals.best * 0.5;
            self.summaries.extend([
                moment / total,
                lower,
                upper,
                totals.envelope.0,
                totals.envelope.1,
                totals.best,
                log_evidence,
            ]);
        }
        scatter_columns(&self.summaries, out);
    }
}
