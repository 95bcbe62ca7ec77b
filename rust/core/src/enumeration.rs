//! The exact posterior of a label over a finite support, with a free offset integrated out.
//!
//! Each SIMD lane is one observation. Chi-square is a sum of squared differences, so nothing cancels.
//! A cheap lower bound (see `screening`) skips the candidates whose weight could not matter.

use crate::screening::{Basis, SKETCH, find_basis, group_neighbours, sketch};
use crate::simd::*;
use crate::{Error, Result, ensure, parallel};

/// Mean, lower, upper, envelope lower, envelope upper, minimum chi-square, log evidence.
pub const SUMMARIES: usize = 7;
/// Candidates are dropped only if together they hold under `e^-26` of an interval's tail mass.
const NEGLIGIBLE_LOG_MASS: f64 = 26.0;
/// Lets a cumulative mass that equals a quantile but for rounding reach it.
const TIE: f64 = 1.0 - 1e-14;
/// Bounds the working memory, whatever the number of observations.
const OBSERVATIONS_PER_BATCH: usize = 1 << 14;

pub struct Support<'a> {
    /// `[states, nuisances, bins]`
    pub spectra: &'a [f64],
    pub labels: &'a [f64],
    pub sigma: &'a [f64],
}

/// Subtracts the inverse-variance mean and divides by sigma, which projects the offset out.
struct Whitener {
    mean_weights: Vec<f64>,
    inverse_sigma: Vec<f64>,
}

struct Problem<'a> {
    spectra: &'a [f64],
    whitener: Whitener,
    /// States in label order, and their labels. `rank` indexes both.
    states: Vec<usize>,
    labels: Vec<f64>,
    nuisances: usize,
    bins: usize,
    tail: f64,
    cutoff: f64,
}

struct Screen {
    basis: Basis,
    /// `[nuisances, ranks, SKETCH]`
    sketches: Vec<f64>,
}

/// Where a tile of observations gets its chi-squares.
#[derive(Clone, Copy)]
enum Source<'a> {
    /// `[states, nuisances, observations]`, for so few that copying the support would not pay.
    Table(&'a [f64], usize),
    /// Whitened `[nuisances, ranks, bins]`.
    Templates(&'a [f64], Option<&'a Screen>),
}

fn not_finite(array: &str, index: usize) -> Error {
    Error::Input(format!("{array}[{index}] holds a value that is not finite, or is too large beside sigma"))
}

impl Whitener {
    fn new(sigma: &[f64]) -> Result<Self> {
        ensure!(sigma.iter().all(|s| s.is_normal() && *s > 0.0), "sigma must be finite and positive");
        let smallest = sigma.iter().copied().fold(f64::INFINITY, f64::min);
        let total: f64 = sigma.iter().map(|s| (smallest / s).powi(2)).sum();
        Ok(Self {
            mean_weights: sigma.iter().map(|s| (smallest / s).powi(2) / total).collect(),
            inverse_sigma: sigma.iter().map(|s| s.recip()).collect(),
        })
    }
}

/// Returns whether the whitened spectrum is small enough for chi-square to stay finite.
#[simd]
fn whiten<S: Simd>(simd: S, whitener: &Whitener, spectrum: &[f64], out: &mut [f64]) -> bool {
    let mean = dot(simd, spectrum, &whitener.mean_weights);
    for ((out, value), scale) in out.iter_mut().zip(spectrum).zip(&whitener.inverse_sigma) {
        *out = (value - mean) * scale;
    }
    dot(simd, out, out) < 1e300
}

/// Writes `out[SUMMARIES, observations]`.
pub fn enumerate(observations: &[f64], support: &Support, level: f64, out: &mut [f64]) -> Result<()> {
    let (bins, count) = (support.sigma.len(), support.labels.len());
    ensure!(!support.spectra.is_empty(), "spectra must have at least one state, nuisance and bin");
    ensure!(level > 0.0 && level < 1.0, "level must lie between 0 and 1, not {level}");
    ensure!(support.labels.iter().all(|label| label.is_finite()), "labels must be finite");
    let mut states: Vec<usize> = (0..count).collect();
    states.sort_by(|&a, &b| support.labels[a].total_cmp(&support.labels[b]));
    let tail = (1.0 - level) / 2.0;
    let problem = Problem {
        spectra: support.spectra,
        whitener: Whitener::new(support.sigma)?,
        labels: states.iter().map(|&state| support.labels[state]).collect(),
        states,
        nuisances: support.spectra.len() / (count * bins),
        bins,
        tail,
        cutoff: 2.0 * (NEGLIGIBLE_LOG_MASS + (count as f64 / tail).ln()),
    };
    dispatch!(Level::new(), simd => problem.solve(simd, observations, out))
}

impl Problem<'_> {
    fn solve<S: Simd>(&self, simd: S, observations: &[f64], out: &mut [f64]) -> Result<()> {
        let count = observations.len() / self.bins;
        let (table, templates, screen);
        let source = if (1..=LANES / 2).contains(&count) {
            table = self.tabulate(simd, observations)?;
            Source::Table(&table, count)
        } else {
            templates = self.whiten_templates(simd)?;
            let worthwhile = count >= 32 && self.bins >= 3 * SKETCH && self.labels.len() >= 32;
            screen = worthwhile.then(|| self.prepare_screen(simd, &templates)).transpose()?;
            Source::Templates(&templates, screen.as_ref())
        };
        for start in (0..count).step_by(OBSERVATIONS_PER_BATCH) {
            let mut order: Vec<usize> = (0..OBSERVATIONS_PER_BATCH.min(count - start)).collect();
            if let Source::Templates(_, Some(screen)) = source {
                self.sort_observations(simd, &screen.basis, &observations[start * self.bins..], &mut order)?;
            }
            order.iter_mut().for_each(|index| *index += start);
            let mut rows = vec![0.0; order.len() * SUMMARIES];
            let cost = self.spectra.len() / LANES + 4 * self.bins;
            let per_task = parallel::items_per_task(cost).next_multiple_of(LANES);
            let tasks = order.chunks(per_task).zip(rows.chunks_mut(per_task * SUMMARIES));
            parallel::for_each(tasks, |(indices, rows)| {
                let mut tile = Tile::new(simd, self);
                for (indices, rows) in indices.chunks(LANES).zip(rows.chunks_mut(LANES * SUMMARIES)) {
                    self.load(simd, observations, indices, &mut tile.whitened, &mut tile.points)?;
                    summarise(simd, self, source, &mut tile, rows);
                }
                Ok(())
            })?;
            for (&index, row) in order.iter().zip(rows.chunks_exact(SUMMARIES)) {
                row.iter().enumerate().for_each(|(field, &value)| out[field * count + index] = value);
            }
        }
        Ok(())
    }

    /// Whitens up to eight observations into the lanes of `points`.
    #[simd]
    fn load<S: Simd>(
        &self,
        simd: S,
        observations: &[f64],
        indices: &[usize],
        whitened: &mut [f64],
        points: &mut [Vector<S>],
    ) -> Result<()> {
        for (&index, row) in indices.iter().zip(whitened.chunks_exact_mut(self.bins)) {
            if !whiten(simd, &self.whitener, &observations[index * self.bins..][..self.bins], row) {
                return Err(not_finite("observations", index));
            }
        }
        gather_columns(simd, lane_rows(&whitened[..indices.len() * self.bins], self.bins), points);
        Ok(())
    }

    fn whiten_candidate<S: Simd>(&self, simd: S, candidate: usize, out: &mut [f64]) -> Result<()> {
        let finite = whiten(simd, &self.whitener, &self.spectra[candidate * self.bins..][..self.bins], out);
        finite.then_some(()).ok_or_else(|| not_finite("spectra", candidate / self.nuisances))
    }

    fn tabulate<S: Simd>(&self, simd: S, observations: &[f64]) -> Result<Vec<f64>> {
        let count = observations.len() / self.bins;
        let mut whitened = vec![0.0; observations.len()];
        let indices: Vec<usize> = (0..count).collect();
        self.load(simd, observations, &indices, &mut whitened, &mut [])?;
        let mut table = vec![0.0; self.spectra.len() / self.bins * count];
        let per_task = parallel::items_per_task(self.bins / 2);
        parallel::for_each(table.chunks_mut(per_task * count).enumerate(), |(task, rows)| {
            let mut template = vec![0.0; self.bins];
            for (offset, row) in rows.chunks_exact_mut(count).enumerate() {
                self.whiten_candidate(simd, task * per_task + offset, &mut template)?;
                for (chi2, observation) in row.iter_mut().zip(whitened.chunks_exact(self.bins)) {
                    *chi2 = simd.vectorize(#[inline(always)] || squared_distance(simd, &template, observation));
                }
            }
            Ok(())
        })?;
        Ok(table)
    }

    fn whiten_templates<S: Simd>(&self, simd: S) -> Result<Vec<f64>> {
        let mut templates = vec![0.0; self.spectra.len()];
        let per_task = parallel::items_per_task(2 * self.bins);
        parallel::for_each(templates.chunks_mut(per_task * self.bins).enumerate(), |(task, rows)| {
            rows.chunks_exact_mut(self.bins).enumerate().try_for_each(|(offset, row)| {
                let (index, ranks) = (task * per_task + offset, self.states.len());
                self.whiten_candidate(simd, self.states[index % ranks] * self.nuisances + index / ranks, row)
            })
        })?;
        Ok(templates)
    }

    fn prepare_screen<S: Simd>(&self, simd: S, templates: &[f64]) -> Result<Screen> {
        let basis = find_basis(simd, templates, self.bins);
        let mut sketches = vec![0.0; templates.len() / self.bins * SKETCH];
        let per_task = parallel::items_per_task(2 * self.bins).next_multiple_of(LANES);
        let tasks = templates.chunks(per_task * self.bins).zip(sketches.chunks_mut(per_task * SKETCH));
        parallel::for_each(tasks, |(templates, sketches)| {
            let mut points = vec![splat(simd, 0.0); self.bins];
            for (rows, out) in templates.chunks(LANES * self.bins).zip(sketches.chunks_mut(LANES * SKETCH)) {
                simd.vectorize(#[inline(always)] || {
                    gather_columns(simd, lane_rows(rows, self.bins), &mut points);
                    scatter_columns(&sketch(simd, &basis, &mut points), out);
                });
            }
            Ok(())
        })?;
        Ok(Screen { basis, sketches })
    }

    /// Neighbours in one tile need nearly the same candidates. The order changes no result.
    fn sort_observations<S: Simd>(&self, simd: S, basis: &Basis, observations: &[f64], order: &mut [usize]) -> Result<()> {
        let mut sketches = vec![[0.0; SKETCH]; order.len()];
        let per_task = parallel::items_per_task(4 * self.bins).next_multiple_of(LANES);
        parallel::for_each(order.chunks(per_task).zip(sketches.chunks_mut(per_task)), |(indices, sketches)| {
            let (mut whitened, mut points) = (vec![0.0; LANES * self.bins], vec![splat(simd, 0.0); self.bins]);
            for (indices, out) in indices.chunks(LANES).zip(sketches.chunks_mut(LANES)) {
                // A bad observation is reported, with its true index, when it is summarised.
                if self.load(simd, observations, indices, &mut whitened, &mut points).is_ok() {
                    let sketch = sketch(simd, basis, &mut points);
                    simd.vectorize(#[inline(always)] || scatter_columns(&sketch, out.as_flattened_mut()));
                }
            }
            Ok(())
        })?;
        group_neighbours(&sketches, order);
        Ok(())
    }
}

/// Working memory for eight observations.
struct Tile<S: Simd> {
    whitened: Vec<f64>,
    points: Vec<Vector<S>>,
    centred: Vec<Vector<S>>,
    all_ranks: Vec<usize>,
    /// The ranks still in play for one nuisance, and their chi-squares, then their weights.
    ranks: Vec<usize>,
    values: Vec<Vector<S>>,
    /// By rank, summed over nuisances.
    mass: Vec<Vector<S>>,
}

impl<S: Simd> Tile<S> {
    fn new(simd: S, problem: &Problem) -> Self {
        let (zero, ranks) = (splat(simd, 0.0), problem.labels.len());
        Self {
            whitened: vec![0.0; LANES * problem.bins],
            points: vec![zero; problem.bins],
            centred: Vec::new(),
            all_ranks: (0..ranks).collect(),
            ranks: Vec::with_capacity(ranks),
            values: vec![zero; ranks],
            mass: vec![zero; ranks],
        }
    }

    /// Keeps the ranks whose value is within `limit` in any lane.
    #[inline(always)]
    fn keep_within(&mut self, limit: Vector<S>) {
        self.ranks.resize(self.values.len(), 0);
        let mut kept = 0;
        for (rank, value) in self.values.iter().enumerate() {
            self.ranks[kept] = rank;
            kept += usize::from(value.simd_le(limit).any_true());
        }
        self.ranks.truncate(kept);
    }
}

#[inline(always)]
fn minimum<S: Simd>(values: &[Vector<S>]) -> Vector<S> {
    let mut least = values[0];
    for &value in values {
        least = least.min(value);
    }
    least
}

/// Leaves in the tile the ranks whose sketches are too near to rule out.
#[simd]
fn shortlist<S: Simd>(
    simd: S,
    tile: &mut Tile<S>,
    (own, sketches): (&[Vector<S>; SKETCH], &[f64]),
    templates: &[f64],
    cutoff: f64,
) {
    distances(simd, sketches, &tile.all_ranks, own, &mut tile.values);
    tile.keep_within(minimum(&tile.values));
    tile.ranks.truncate(2 * LANES);
    let mut likeliest = [splat(simd, 0.0); 2 * LANES];
    distances(simd, templates, &tile.ranks, &tile.points, &mut likeliest);
    let reach = (minimum(&likeliest[..tile.ranks.len()]) + cutoff).sqrt();
    // A remainder's length keeps only half its digits, so leave room in proportion to the lengths.
    let mut length = splat(simd, 0.0);
    for coordinate in own {
        length += coordinate.abs();
    }
    let reach = (reach + length).mul_add(1e-5, reach);
    tile.keep_within(reach * reach);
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

#[simd]
fn summarise<S: Simd>(simd: S, problem: &Problem, source: Source, tile: &mut Tile<S>, out: &mut [f64]) {
    let (zero, infinity) = (splat(simd, 0.0), splat(simd, f64::INFINITY));
    let states = problem.labels.len();
    let mut own = [zero; SKETCH];
    if let Source::Templates(_, Some(screen)) = source {
        tile.centred.clone_from(&tile.points);
        own = sketch(simd, &screen.basis, &mut tile.centred);
    }
    let (mut overall, mut envelope) = (infinity, (infinity, -infinity));
    tile.mass.fill(zero);
    for nuisance in 0..problem.nuisances {
        match source {
            Source::Table(table, count) => {
                tile.ranks.clone_from(&tile.all_ranks);
                for (value, state) in tile.values.iter_mut().zip(&problem.states) {
                    let row = &table[(state * problem.nuisances + nuisance) * count..][..count];
                    *value = splat(simd, row[0]);
                    (1..count).for_each(|lane| value[lane] = row[lane]);
                }
            }
            Source::Templates(templates, screen) => {
                let templates = &templates[nuisance * states * problem.bins..];
                if let Some(screen) = screen {
                    let sketches = &screen.sketches[nuisance * states * SKETCH..];
                    shortlist(simd, tile, (&own, sketches), templates, problem.cutoff);
                } else {
                    tile.ranks.clone_from(&tile.all_ranks);
                }
                distances(simd, templates, &tile.ranks, &tile.points, &mut tile.values);
            }
        }
        let values = &mut tile.values[..tile.ranks.len()];
        let best = minimum(values);
        let mut total = zero;
        for value in values.iter_mut() {
            let excess = *value - best;
            let matters = excess.simd_le(problem.cutoff);
            *value = if matters.any_true() { matters.select(exp(excess * -0.5), zero) } else { zero };
            total += *value;
        }
        let (lower, upper) = central_interval(problem, &tile.ranks, values, total);
        envelope = (envelope.0.min(lower), envelope.1.max(upper));
        // The floor keeps products of weights clear of subnormal numbers, which are slow.
        if best.simd_lt(overall).any_true() {
            let change = ((best - overall) * 0.5).min(0.0);
            let rescale = change.simd_gt(-60.0).select(exp(change), zero);
            for mass in &mut tile.mass {
                *mass *= rescale;
            }
            overall = overall.min(best);
        }
        let scale = exp(((overall - best) * 0.5).max(-120.0));
        for (&rank, &weight) in tile.ranks.iter().zip(values.iter()) {
            tile.mass[rank] = weight.mul_add(scale, tile.mass[rank]);
        }
    }
    let (mut total, mut moment) = (zero, zero);
    for (mass, &label) in tile.mass.iter().zip(&problem.labels) {
        total += *mass;
        moment = mass.mul_add(label, moment);
    }
    let (lower, upper) = central_interval(problem, &tile.all_ranks, &tile.mass, total);
    let log_evidence = ln(total / (states * problem.nuisances) as f64) - overall * 0.5;
    scatter_columns(&[moment / total, lower, upper, envelope.0, envelope.1, overall, log_evidence], out);
}
