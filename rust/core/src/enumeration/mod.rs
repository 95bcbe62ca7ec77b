//! The exact posterior of a label over a finite support, with a free offset integrated out.
//!
//! Each SIMD lane is one observation. Chi-square is a sum of squared differences, so it keeps its digits.
//! A cheap lower bound (see `screening`) skips the candidates whose weight could not matter.

mod families;
mod screening;
mod tile;

use crate::simd::*;
use crate::{Error, Result, ensure, parallel};
use families::Family;
use screening::{SKETCH, find_basis, group_neighbours, sketch};
use tile::Tile;

/// Mean, lower, upper, envelope lower, envelope upper, minimum chi-square, log evidence.
pub const SUMMARIES: usize = 7;
/// Candidates are dropped only if together they hold under `e^-23` of an interval's tail mass.
const NEGLIGIBLE_LOG_MASS: f64 = 23.0;
/// Bounds the working memory, whatever the number of observations.
const OBSERVATIONS_PER_BATCH: usize = 1 << 14;

pub struct Support<'a> {
    /// `[states, nuisances, bins]`
    pub spectra: &'a [f64],
    pub labels: &'a [f64],
    pub sigma: &'a [f64],
    /// Each gets its own posterior, from the same distances.
    pub subsets: &'a [Subset],
}

/// Some of the states, or all if there is no mask, with one nuisance or all.
pub struct Subset {
    pub states: Option<Vec<bool>>,
    pub nuisance: Option<usize>,
}

/// Subtracts the inverse-variance mean and divides by sigma, which projects the offset out.
struct Whitener {
    mean_weights: Vec<f64>,
    inverse_sigma: Vec<f64>,
}

struct Problem<'a> {
    support: &'a Support<'a>,
    whitener: Whitener,
    /// States in label order, and their labels. `rank` indexes both.
    states: Vec<usize>,
    labels: Vec<f64>,
    /// By rank, zero or infinity: for each subset, and for the states that they all hold.
    exclusions: Vec<Vec<f64>>,
    common_exclusion: Vec<f64>,
    nuisances: usize,
    bins: usize,
    tail: f64,
    cutoff: f64,
}

struct Screen {
    basis: Vec<f64>,
    /// `[families, ranks, SKETCH]`
    sketches: Vec<f64>,
}

struct Templates<'a> {
    families: Vec<Family>,
    /// `[families, ranks, bins]`, and each one's squared length.
    whitened: &'a [f64],
    lengths: Vec<f64>,
    screen: Option<Screen>,
}

/// Where a tile of observations gets its chi-squares.
enum Source<'a> {
    /// `[states, nuisances, observations]`, for so few that copying the support would not pay.
    Table(Vec<f64>, usize),
    Templates(Templates<'a>),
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

/// Returns the whitened spectrum's squared length, if it is small enough for chi-square to stay finite.
#[simd]
fn whiten<S: Simd>(simd: S, whitener: &Whitener, spectrum: &[f64], out: &mut [f64]) -> Option<f64> {
    let mean = dot(simd, spectrum, &whitener.mean_weights);
    for ((out, value), scale) in out.iter_mut().zip(spectrum).zip(&whitener.inverse_sigma) {
        *out = (value - mean) * scale;
    }
    Some(dot(simd, out, out)).filter(|&length| length < 1e300)
}

/// The size of the scratch space that `enumerate` needs.
pub fn scratch_size(observations: usize, support: &Support) -> usize {
    if (1..=LANES / 2).contains(&observations) { 0 } else { support.spectra.len() }
}

/// Writes `out[subsets, SUMMARIES, observations]`. The caller allocates `scratch`, as NumPy can give it huge pages.
pub fn enumerate(
    observations: &[f64],
    support: &Support,
    level: f64,
    scratch: &mut [f64],
    out: &mut [f64],
) -> Result<()> {
    let bins = support.sigma.len();
    let count = support.labels.len();
    ensure!(!support.spectra.is_empty(), "spectra must have at least one state, nuisance and bin");
    ensure!(level > 0.0 && level < 1.0, "level must lie between 0 and 1, not {level}");
    ensure!(support.labels.iter().all(|label| label.is_finite()), "labels must be finite");
    let mut states: Vec<usize> = (0..count).collect();
    states.sort_by(|&a, &b| support.labels[a].total_cmp(&support.labels[b]));
    let tail = (1.0 - level) / 2.0;
    let nuisances = support.spectra.len() / (count * bins);
    let fits = |subset: &Subset| {
        subset.states.as_ref().is_none_or(|mask| mask.len() == count)
            && subset.nuisance.is_none_or(|at| at < nuisances)
    };
    ensure!(
        !support.subsets.is_empty() && support.subsets.iter().all(fits),
        "a subset needs a mask of the {count} states and one of the {nuisances} nuisances"
    );
    let exclusion = |subsets: &[Subset]| -> Vec<f64> {
        let held =
            |state: usize| subsets.iter().all(|subset| subset.states.as_ref().is_none_or(|mask| mask[state]));
        states.iter().map(|&state| if held(state) { 0.0 } else { f64::INFINITY }).collect()
    };
    let common_exclusion = exclusion(support.subsets);
    ensure!(common_exclusion.contains(&0.0), "the subsets must share a state");
    let problem = Problem {
        exclusions: support.subsets.chunks(1).map(exclusion).collect(),
        common_exclusion,
        support,
        whitener: Whitener::new(support.sigma)?,
        labels: states.iter().map(|&state| support.labels[state]).collect(),
        states,
        nuisances,
        bins,
        tail,
        cutoff: 2.0 * (NEGLIGIBLE_LOG_MASS + (count as f64 / tail).ln()),
    };
    dispatch!(best_level(), simd => problem.solve(simd, observations, scratch, out))
}

impl Problem<'_> {
    fn solve<S: Simd>(
        &self,
        simd: S,
        observations: &[f64],
        scratch: &mut [f64],
        out: &mut [f64],
    ) -> Result<()> {
        let count = observations.len() / self.bins;
        let fields = self.exclusions.len() * SUMMARIES;
        let source = if scratch.is_empty() {
            Source::Table(self.tabulate(simd, observations)?, count)
        } else {
            Source::Templates(self.prepare(simd, count, scratch)?)
        };
        for start in (0..count).step_by(OBSERVATIONS_PER_BATCH) {
            let mut order: Vec<usize> = (0..OBSERVATIONS_PER_BATCH.min(count - start)).collect();
            if let Source::Templates(Templates { screen: Some(screen), .. }) = &source {
                self.sort_observations(simd, &screen.basis, &observations[start * self.bins..], &mut order)?;
            }
            order.iter_mut().for_each(|index| *index += start);
            let mut rows = vec![0.0; order.len() * fields];
            let cost = self.support.spectra.len() / (4 * LANES) + 4 * self.bins;
            let per_task = parallel::items_per_task(cost).next_multiple_of(LANES);
            let tasks = order.chunks(per_task).zip(rows.chunks_mut(per_task * fields));
            parallel::for_each(tasks, |(indices, rows)| {
                let mut tile = Tile::new(simd, self);
                for (indices, rows) in indices.chunks(LANES).zip(rows.chunks_mut(LANES * fields)) {
                    self.load(simd, observations, indices, &mut tile.whitened, &mut tile.points)?;
                    tile.summarise(simd, self, &source, rows);
                }
                Ok(())
            })?;
            for (&index, row) in order.iter().zip(rows.chunks_exact(fields)) {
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
            whiten(simd, &self.whitener, &observations[index * self.bins..][..self.bins], row)
                .ok_or_else(|| not_finite("observations", index))?;
        }
        gather_columns(simd, lane_rows(&whitened[..indices.len() * self.bins], self.bins), points);
        Ok(())
    }

    fn whiten_candidate<S: Simd>(&self, simd: S, candidate: usize, out: &mut [f64]) -> Result<f64> {
        let length =
            whiten(simd, &self.whitener, &self.support.spectra[candidate * self.bins..][..self.bins], out);
        length.ok_or_else(|| not_finite("spectra", candidate / self.nuisances))
    }

    fn tabulate<S: Simd>(&self, simd: S, observations: &[f64]) -> Result<Vec<f64>> {
        let count = observations.len() / self.bins;
        let mut whitened = vec![0.0; observations.len()];
        let indices: Vec<usize> = (0..count).collect();
        self.load(simd, observations, &indices, &mut whitened, &mut [])?;
        let mut table = vec![0.0; self.support.spectra.len() / self.bins * count];
        let per_task = parallel::items_per_task(self.bins / 2);
        parallel::for_each(table.chunks_mut(per_task * count).enumerate(), |(task, rows)| {
            let mut template = vec![0.0; self.bins];
            for (offset, row) in rows.chunks_exact_mut(count).enumerate() {
                self.whiten_candidate(simd, task * per_task + offset, &mut template)?;
                for (chi2, observation) in row.iter_mut().zip(whitened.chunks_exact(self.bins)) {
                    *chi2 = simd.vectorize(
                        #[inline(always)]
                        || squared_distance(simd, &template, observation),
                    );
                }
            }
            Ok(())
        })?;
        Ok(table)
    }

    fn prepare<'a, S: Simd>(
        &self,
        simd: S,
        observations: usize,
        scratch: &'a mut [f64],
    ) -> Result<Templates<'a>> {
        let families = families::find(simd, self.support, &self.whitener.inverse_sigma, self.nuisances);
        let ranks = self.states.len();
        let whitened = &mut scratch[..families.len() * ranks * self.bins];
        let mut lengths = vec![0.0; families.len() * ranks];
        let per_task = parallel::items_per_task(2 * self.bins);
        let tasks = whitened.chunks_mut(per_task * self.bins).zip(lengths.chunks_mut(per_task));
        parallel::for_each(tasks.enumerate(), |(task, (rows, lengths))| {
            for (offset, (row, length)) in rows.chunks_exact_mut(self.bins).zip(lengths).enumerate() {
                let index = task * per_task + offset;
                *length = self.whiten_candidate(
                    simd,
                    self.states[index % ranks] * self.nuisances + families[index / ranks].base,
                    row,
                )?;
            }
            Ok(())
        })?;
        let worthwhile = observations * lengths.len() >= 1 << 15 && self.bins >= 3 * SKETCH && ranks >= 32;
        let screen = worthwhile.then(|| self.prepare_screen(simd, whitened)).transpose()?;
        Ok(Templates { families, whitened, lengths, screen })
    }

    fn prepare_screen<S: Simd>(&self, simd: S, templates: &[f64]) -> Result<Screen> {
        let basis = find_basis(simd, templates, self.bins);
        let mut sketches = vec![0.0; templates.len() / self.bins * SKETCH];
        let per_task = parallel::items_per_task(2 * self.bins).next_multiple_of(LANES);
        let tasks = templates.chunks(per_task * self.bins).zip(sketches.chunks_mut(per_task * SKETCH));
        parallel::for_each(tasks, |(templates, sketches)| {
            let mut points = vec![splat(simd, 0.0); self.bins];
            for (rows, out) in templates.chunks(LANES * self.bins).zip(sketches.chunks_mut(LANES * SKETCH)) {
                simd.vectorize(
                    #[inline(always)]
                    || {
                        gather_columns(simd, lane_rows(rows, self.bins), &mut points);
                        scatter_columns(&sketch(simd, &basis, &points), out);
                    },
                );
            }
            Ok(())
        })?;
        Ok(Screen { basis, sketches })
    }

    /// Neighbours in one tile need nearly the same candidates. The order changes no result.
    fn sort_observations<S: Simd>(
        &self,
        simd: S,
        basis: &[f64],
        observations: &[f64],
        order: &mut [usize],
    ) -> Result<()> {
        let mut sketches = vec![[0.0; SKETCH]; order.len()];
        let per_task = parallel::items_per_task(4 * self.bins).next_multiple_of(LANES);
        parallel::for_each(
            order.chunks(per_task).zip(sketches.chunks_mut(per_task)),
            |(indices, sketches)| {
                let mut whitened = vec![0.0; LANES * self.bins];
                let mut points = vec![splat(simd, 0.0); self.bins];
                for (indices, out) in indices.chunks(LANES).zip(sketches.chunks_mut(LANES)) {
                    // A bad observation is reported, with its true index, when it is summarised.
                    if self.load(simd, observations, indices, &mut whitened, &mut points).is_ok() {
                        let sketch = sketch(simd, basis, &points);
                        simd.vectorize(
                            #[inline(always)]
                            || scatter_columns(&sketch, out.as_flattened_mut()),
                        );
                    }
                }
                Ok(())
            },
        )?;
        group_neighbours(&sketches, order);
        Ok(())
    }
}
