//! From parameters to a spectrum: the interpolated grid, then each term in turn.

use super::interpolation::{Stencil, Table};
use super::terms::{Inputs, Term, Transform, transform_of};
use crate::simd::*;
use crate::{Result, ensure};

pub struct Forward {
    /// The coefficients of `basis` over the grid's axes, which hold the first slots.
    pub table: Table,
    /// How many coefficients enter times 1, the shift and its square.
    pub ranks: [usize; 3],
    /// `[bins, sum of ranks]`
    pub basis: Vec<f64>,
    /// The slot of the wavelength shift, if there is one.
    pub shift: Option<usize>,
    pub terms: Vec<Term>,
}

/// One spectrum in each lane, and the steps that led to it.
pub struct Prediction<S: Simd> {
    stencil: Stencil<S>,
    coefficients: Vec<Vector<S>>,
    /// The coefficients times each power of the shift.
    features: Vec<Vector<S>>,
    transforms: Vec<Transform<S>>,
    pub spectrum: Vec<Vector<S>>,
}

impl<S: Simd> Prediction<S> {
    pub fn new(simd: S, forward: &Forward, bins: usize) -> Self {
        let transform = |term: &Term| {
            transform_of(&term.name).unwrap_or_else(|| panic!("terms.rs has no function for {}", term.name))
        };
        Self {
            stencil: Stencil::empty(),
            coefficients: zeros(simd, forward.table.padded_channels()),
            features: zeros(simd, forward.ranks.iter().sum()),
            transforms: forward.terms.iter().map(transform).collect(),
            spectrum: zeros(simd, bins),
        }
    }
}

impl Forward {
    pub fn check(&self, bins: usize, slots: usize) -> Result<()> {
        let channels = self.table.padded_channels();
        ensure!(self.ranks.iter().all(|&rank| rank <= channels), "the table has too few coefficients");
        ensure!(self.basis.len() == bins * self.ranks.iter().sum::<usize>(), "the basis has the wrong size");
        let mut used =
            self.terms.iter().flat_map(|term| &term.slots).map(|(_, slot)| slot).chain(&self.shift);
        ensure!(self.table.axes() <= slots && used.all(|&slot| slot < slots), "a parameter has no slot");
        Ok(())
    }

    #[inline(always)]
    pub fn predict<S: Simd>(&self, simd: S, parameters: &[Vector<S>], out: &mut Prediction<S>) {
        let position = &parameters[..self.table.axes()];
        self.table.interpolate(simd, position, &mut out.stencil, &mut out.coefficients);

        let shift = self.shift.map_or(splat(simd, 0.0), |slot| parameters[slot]);
        let mut power = splat(simd, 1.0);
        let mut filled = 0;
        for rank in self.ranks {
            for (feature, &coefficient) in out.features[filled..][..rank].iter_mut().zip(&out.coefficients) {
                *feature = coefficient * power;
            }
            power *= shift;
            filled += rank;
        }
        multiply(simd, &self.basis, &out.features, &mut out.spectrum);

        for (term, transform) in self.terms.iter().zip(&out.transforms) {
            transform(simd, &Inputs { term, parameters }, &mut out.spectrum);
        }
    }
}
