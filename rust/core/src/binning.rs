//! Exact bin means of piecewise-linear spectra, as a sparse matrix applied to eight at a time.

use crate::response::{Curve, Gaussian, POINTS_PER_FWHM, Response, cell_of, knots_between};
use crate::simd::*;
use crate::{Error, Result, ensure, parallel};
use std::ops::Range;

/// Three-point Gauss-Legendre nodes and weights on (0, 1).
const QUADRATURE: [(f64, f64); 3] =
    [(0.112_701_665_379_258_3, 5.0 / 18.0), (0.5, 8.0 / 18.0), (0.887_298_334_620_741_7, 5.0 / 18.0)];

/// One output: the weights `weights[range]` on consecutive model points from `first`.
struct Row {
    first: usize,
    weights: Range<usize>,
}

/// The weights that take spectra on one wavelength axis to shifted bins.
pub struct Binner {
    points: usize,
    used: Range<usize>,
    rows: Vec<Row>,
    weights: Vec<f64>,
    edges: Vec<(f64, f64)>,
    shifts: Vec<f64>,
}

fn describe(bin: usize, (lower, upper): (f64, f64), shift: f64) -> String {
    let shifted = if shift == 0.0 { String::new() } else { format!(", shifted by {shift:+.6}") };
    format!("bin {bin} ({lower:.6} to {upper:.6}{shifted})")
}

/// As `cell_of`, without a search when the cell is `hint`, as it is for touching bins.
#[inline(always)]
fn cell_near(axis: &[f64], x: f64, hint: usize) -> usize {
    if hint + 1 < axis.len() && axis[hint] <= x && x < axis[hint + 1] { hint } else { cell_of(axis, x) }
}

/// Appends the trapezoid weights of `[lower, upper]` and returns the first point that they touch.
/// `last` is the cell in which the previous bin ended, and then this one.
#[inline(always)]
fn top_hat(axis: &[f64], lower: f64, upper: f64, last: &mut usize, weights: &mut Vec<f64>) -> usize {
    let first = cell_near(axis, lower, *last);
    let scale = 0.5 / (upper - lower);
    // The weights that a part of one cell gives to the cell's two ends.
    let part = |cell: usize, left: f64, right: f64| {
        let twice_centre = ((left - axis[cell]) + (right - axis[cell])) / (axis[cell + 1] - axis[cell]);
        let share = (right - left) * scale;
        (share * (2.0 - twice_centre), share * twice_centre)
    };
    *last = first + axis[first + 1..].iter().take_while(|&&x| x < upper).count();
    let (head, mut carried) = part(first, lower, axis[first + 1].min(upper));
    weights.push(head);
    if *last > first {
        weights.extend(axis[first + 1..=*last].windows(2).map(|cell| {
            let share = (cell[1] - cell[0]) * scale;
            std::mem::replace(&mut carried, share) + share
        }));
        let tail = part(*last, axis[*last], upper);
        weights.push(carried + tail.0);
        carried = tail.1;
    }
    weights.push(carried);
    first
}

/// Quadrature nodes and weights over `[lower, upper]`, split at `knots` and no wider than `step`.
fn quadrature(lower: f64, upper: f64, mut knots: Vec<f64>, step: f64) -> Vec<(f64, f64)> {
    knots.extend([lower, upper]);
    knots.sort_by(f64::total_cmp);
    let mut nodes = Vec::new();
    for piece in knots.windows(2) {
        let parts = ((piece[1] - piece[0]) / step).ceil().max(1.0);
        let width = (piece[1] - piece[0]) / parts;
        for part in 0..parts as usize {
            nodes.extend(QUADRATURE.map(|(x, w)| (piece[0] + (part as f64 + x) * width, w * width)));
        }
    }
    nodes
}

#[inline(always)]
fn require_inside(axis: &[f64], lower: f64, upper: f64, context: &str) -> Result<()> {
    let start = axis[0];
    let end = axis[axis.len() - 1];
    ensure!(
        start <= lower && upper <= end,
        "{context}lies outside the model, which covers {start:.6} to {end:.6}"
    );
    Ok(())
}

fn require_sampled(axis: &[f64], power: &Curve, lower: f64, upper: f64) -> Result<()> {
    let cells = &axis[cell_of(axis, lower)..cell_of(axis, upper) + 2];
    for cell in cells.windows(2) {
        let centre = (0.5 * (cell[0] + cell[1])).clamp(lower, upper);
        let found = centre / (cell[1] - cell[0]);
        let needed = POINTS_PER_FWHM * power.at(centre);
        ensure!(needed > 0.0, "has a resolving power of zero");
        ensure!(
            found >= needed * (1.0 - 1e-2),
            "needs models sampled at a resolving power of {needed:.0} or more to carry the \
             line-spread function; they have {found:.0} there. Use finer models or a narrower range, or \
             leave the resolving power out if the models are already smoother than the instrument"
        );
    }
    Ok(())
}

/// As `top_hat`, through a response. The response stays with the detector; the model moves.
#[inline(never)]
fn through_response(
    axis: &[f64],
    response: &Response,
    (lower, upper): (f64, f64),
    shift: f64,
    weights: &mut Vec<f64>,
) -> Result<usize> {
    let mut knots = Vec::new();
    for (name, curve) in
        [("throughput", &response.throughput), ("resolving power", &response.resolving_power)]
    {
        if let Some(curve) = curve {
            ensure!(curve.covers(lower, upper), "lies outside the {name} table");
            knots.extend(curve.knots_between(lower, upper));
        }
    }
    let mut step = f64::INFINITY;
    if let Some(power) = &response.resolving_power {
        require_sampled(axis, power, lower, upper)?;
        step = Gaussian::new(lower, shift, power.at(lower).max(power.at(upper))).sigma;
    } else {
        knots.extend(knots_between(axis, lower + shift, upper + shift).iter().map(|x| x - shift));
    }
    let nodes = quadrature(lower, upper, knots, step);
    let spread = |x: f64| response.resolving_power.as_ref().map(|power| Gaussian::new(x, shift, power.at(x)));
    let mut start = f64::INFINITY;
    let mut end = f64::NEG_INFINITY;
    for &(x, _) in &nodes {
        let (left, right) = spread(x).map_or((x + shift, x + shift), |gaussian| gaussian.span());
        start = start.min(left);
        end = end.max(right);
    }
    require_inside(axis, start, end, "with the wings of its line-spread function ")?;
    let first = cell_of(axis, start);
    let mut row = vec![0.0; cell_of(axis, end) + 2 - first];
    let mut deposit = |cell: usize, mass: f64, moment_about_left: f64| {
        let right = moment_about_left / (axis[cell + 1] - axis[cell]);
        row[cell - first] += mass - right;
        row[cell - first + 1] += right;
    };
    for (x, weight) in nodes {
        let weight = weight * response.throughput.as_ref().map_or(1.0, |curve| curve.at(x));
        let Some(gaussian) = spread(x) else {
            let cell = cell_of(axis, x + shift);
            deposit(cell, weight, weight * (x + shift - axis[cell]));
            continue;
        };
        let (left, right) = gaussian.span();
        let mut below = gaussian.moments_below(left);
        for cell in cell_of(axis, left)..=cell_of(axis, right) {
            let above = gaussian.moments_below(axis[cell + 1]);
            let mass = above.0 - below.0;
            let moment = above.1 - below.1 + mass * (gaussian.centre - axis[cell]);
            deposit(cell, weight * mass, weight * moment);
            below = above;
        }
    }
    let total: f64 = row.iter().sum();
    ensure!(total > 0.0, "has no throughput");
    weights.extend(row.iter().map(|weight| weight / total));
    Ok(first)
}

impl Binner {
    pub fn new(
        wavelength: &[f64],
        lower: &[f64],
        upper: &[f64],
        shifts: &[f64],
        response: &Response,
    ) -> Result<Self> {
        let points = wavelength.len();
        ensure!(points >= 2, "a model needs at least two wavelengths, not {points}");
        ensure!(lower.len() == upper.len(), "lower has {} edges but upper has {}", lower.len(), upper.len());
        ensure!(!lower.is_empty() && !shifts.is_empty(), "at least one bin and one shift are needed");
        ensure!(shifts.iter().all(|shift| shift.is_finite()), "shifts must be finite");
        let descending = wavelength[0] > wavelength[1];
        let reversed: Vec<f64> =
            if descending { wavelength.iter().rev().copied().collect() } else { Vec::new() };
        let axis = if descending { &reversed } else { wavelength };
        let ordered = axis.iter().zip(&axis[1..]).fold(true, |all, (a, b)| all & (a < b));
        ensure!(
            ordered && axis[0].is_finite() && axis[points - 1].is_finite(),
            "wavelength must be finite and strictly ascending or descending"
        );
        let edges: Vec<(f64, f64)> = lower.iter().copied().zip(upper.iter().copied()).collect();
        let mut rows = Vec::with_capacity(edges.len() * shifts.len());
        let mut weights = Vec::new();
        let mut last = 0;
        weights.reserve(2 * rows.capacity() + shifts.len() * points.min(1 << 16));
        for &shift in shifts {
            for (bin, &(lower, upper)) in edges.iter().enumerate() {
                let start = weights.len();
                let mut first = Self::append(axis, response, (lower, upper), shift, &mut last, &mut weights)
                    .map_err(|cause| {
                        Error::Input(format!("{} {cause}", describe(bin, (lower, upper), shift)))
                    })?;
                if descending {
                    weights[start..].reverse();
                    first = points - first - (weights.len() - start);
                }
                rows.push(Row { first, weights: start..weights.len() });
            }
        }
        let start = rows.iter().map(|row| row.first).min().unwrap_or(0);
        let end = rows.iter().map(|row| row.first + row.weights.len()).max().unwrap_or(0);
        Ok(Self { points, used: start..end, rows, weights, edges, shifts: shifts.to_vec() })
    }

    #[inline(always)]
    fn append(
        axis: &[f64],
        response: &Response,
        edges: (f64, f64),
        shift: f64,
        last: &mut usize,
        weights: &mut Vec<f64>,
    ) -> Result<usize> {
        let lower = edges.0 + shift;
        let upper = edges.1 + shift;
        ensure!(lower < upper, "must have finite edges with lower < upper");
        require_inside(axis, lower, upper, "")?;
        if response.resolving_power.is_none() && response.throughput.is_none() {
            return Ok(top_hat(axis, lower, upper, last, weights));
        }
        through_response(axis, response, edges, shift, weights)
    }

    pub fn points(&self) -> usize {
        self.points
    }

    /// The number of shifts and of bins.
    pub fn shape(&self) -> (usize, usize) {
        (self.shifts.len(), self.edges.len())
    }

    /// Bins `depth[spectra, points]` into `out[spectra, shifts, bins]`.
    pub fn apply<T: Copy + Into<f64> + Sync>(&self, depth: &[T], out: &mut [f64]) -> Result<()> {
        let cost = 5 * (self.used.len() + self.rows.len());
        let per_task = parallel::items_per_task(cost).next_multiple_of(LANES).max(4 * LANES);
        let tasks = depth.chunks(per_task * self.points).zip(out.chunks_mut(per_task * self.rows.len()));
        parallel::for_each(tasks.enumerate(), |(task, (depth_part, out))| {
            if dispatch!(best_level(), simd => bin_spectra(simd, self, depth_part, out)) {
                return Ok(());
            }
            let at = out.iter().position(|value| !value.is_finite()).unwrap_or(0);
            let spectrum = task * per_task + at / self.rows.len();
            let row = at % self.rows.len();
            let shift = row / self.edges.len();
            let bin = row % self.edges.len();
            let which =
                if depth.len() > self.points { format!(" of spectrum {spectrum}") } else { String::new() };
            let place = describe(bin, self.edges[bin], self.shifts[shift]);
            Err(Error::Input(format!("the depth{which} is not finite in {place}")))
        })
    }
}

/// Returns whether every result is finite.
#[simd]
fn bin_spectra<S: Simd, T: Copy + Into<f64>>(simd: S, binner: &Binner, depth: &[T], out: &mut [f64]) -> bool {
    let zero = splat(simd, 0.0);
    let mut columns = vec![zero; binner.used.len()];
    let mut means = vec![zero; binner.rows.len()];
    let mut poison = zero;
    for (spectra, out) in depth.chunks(LANES * binner.points).zip(out.chunks_mut(LANES * means.len())) {
        let rows = lane_rows(spectra, binner.points).map(|row| &row[binner.used.clone()]);
        gather_columns(simd, rows, &mut columns);
        for (row, mean) in binner.rows.iter().zip(&mut means) {
            let weights = &binner.weights[row.weights.clone()];
            let values = &columns[row.first - binner.used.start..][..weights.len()];
            let mut products = Alternating::zero(simd);
            for (value, &weight) in values.iter().zip(weights) {
                products.add_product(*value, splat(simd, weight));
            }
            *mean = products.sum();
            poison += *mean * 0.0;
        }
        scatter_columns(&means, out);
    }
    poison.reduce_sum() == 0.0
}
