//! Nuisances that only rescale one another, as dilution does, need one distance between them.

use super::Support;
use crate::simd::*;

/// The identity in `rescaled` cancels, so it serves only templates shorter than this in chi-square...
const LONGEST_TEMPLATE: f64 = 1e6;
/// ...whose rounding is far below their errors.
const LARGEST_SIGNAL_TO_NOISE: f64 = 1e4;
const MAX_FAMILIES_SEARCHED: usize = 64;

pub struct Family {
    /// The nuisance whose templates are kept.
    pub base: usize,
    /// Each member's nuisance, and the scale that takes the base's templates to its own.
    pub members: Vec<(usize, f64)>,
}

/// `|y - c m|^2` from `|y - m|^2`, `|y|^2` and `|m|^2`. It is exactly the first for `c = 1`.
#[inline(always)]
pub fn rescaled<S: Simd>(distance: Vector<S>, own: Vector<S>, template: f64, c: f64) -> Vector<S> {
    distance.mul_add(c, (own - c * template) * (1.0 - c))
}

#[simd]
fn is_multiple<S: Simd>(
    simd: S,
    support: &Support,
    inverse_sigma: &[f64],
    (base, other): (usize, usize),
    c: f64,
) -> bool {
    let bins = inverse_sigma.len();
    let mut centred = vec![0.0; bins];
    for state in support.spectra.chunks_exact(support.spectra.len() / support.labels.len()) {
        let base = &state[base * bins..][..bins];
        let other = &state[other * bins..][..bins];
        let mut holds = true;
        for bin in 0..bins {
            let size = other[bin].abs();
            holds &= ((other[bin] - c * base[bin]).abs() <= 4.0 * f64::EPSILON * size)
                & (size * inverse_sigma[bin] < LARGEST_SIGNAL_TO_NOISE);
            centred[bin] = (other[bin] - other[0]) * inverse_sigma[bin];
        }
        if !(holds && dot(simd, &centred, &centred) < LONGEST_TEMPLATE) {
            return false;
        }
    }
    true
}

pub fn find<S: Simd>(simd: S, support: &Support, inverse_sigma: &[f64], nuisances: usize) -> Vec<Family> {
    let first_value = |nuisance: usize| support.spectra[nuisance * inverse_sigma.len()];
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for nuisance in 0..nuisances {
        let related = |group: &&mut Vec<usize>| {
            let c = first_value(nuisance) / first_value(group[0]);
            (0.5..=2.0).contains(&c) && is_multiple(simd, support, inverse_sigma, (group[0], nuisance), c)
        };
        match groups.iter_mut().take(MAX_FAMILIES_SEARCHED).find(related) {
            Some(group) => group.push(nuisance),
            None => groups.push(vec![nuisance]),
        }
    }
    let family = |mut members: Vec<usize>| {
        // The middle member's best states are nearest to those of all the others.
        members.sort_by(|&a, &b| first_value(a).total_cmp(&first_value(b)));
        let base = members[members.len() / 2];
        let scale =
            |&member: &usize| if member == base { 1.0 } else { first_value(member) / first_value(base) };
        Family { base, members: members.iter().map(|member| (*member, scale(member))).collect() }
    };
    groups.into_iter().map(family).collect()
}
