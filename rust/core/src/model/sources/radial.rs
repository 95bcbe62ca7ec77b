//! A smooth function through scattered points: cubes of the distances to some centres, and a quadratic.

use crate::model::step::Arrays;
use crate::simd::{Simd, SimdBase, SimdFloat, simd};
use crate::single::*;

/// Takes a parameter to the coordinate in which distances are measured.
struct Scaling {
    origin: f32,
    factor: f32,
    /// Category `k` owns the positions from `k` to `k + 1`. Zero for a numeric axis.
    categories: usize,
}

pub struct Radial {
    scalings: Vec<Scaling>,
    /// `[centres, axes]`
    centres: Vec<f32>,
    /// `[channels, features]`: of each centre, of 1, and then of each coordinate times 1 and each up to itself.
    weights: Matrix,
}

impl Radial {
    /// From `scalings[axes, 3]`, `centres` and `weights`.
    pub fn new(arrays: &Arrays) -> Self {
        let scaling =
            |&[origin, factor, count]: &[f32; 3]| Scaling { origin, factor, categories: count as usize };
        let weights = arrays.get("weights");
        Self {
            scalings: arrays.get("scalings").values.as_chunks().0.iter().map(scaling).collect(),
            centres: arrays.get("centres").values.to_vec(),
            weights: Matrix::new(&weights.values, weights.shape[1]),
        }
    }

    pub fn axes(&self) -> usize {
        self.scalings.len()
    }

    pub fn channels(&self) -> usize {
        self.weights.rows()
    }

    /// How many values `interpolate` needs room for.
    pub fn scratch(&self) -> usize {
        self.axes() + self.weights.columns()
    }

    #[simd]
    pub fn interpolate<S: Simd>(
        &self,
        simd: S,
        position: &[Lanes<S>],
        scratch: &mut [Lanes<S>],
        out: &mut [Lanes<S>],
    ) {
        let (point, features) = scratch.split_at_mut(self.axes());
        for ((coordinate, &x), scaling) in point.iter_mut().zip(position).zip(&self.scalings) {
            let x =
                if scaling.categories > 0 { x.floor().min(scaling.categories as f32 - 1.0) + 0.5 } else { x };
            *coordinate = (x - scaling.origin) * scaling.factor;
        }
        let (cubes, polynomial) = features.split_at_mut(self.centres.len() / self.axes());
        for (cube, centre) in cubes.iter_mut().zip(self.centres.chunks_exact(self.axes())) {
            let mut square = splat(simd, 0.0);
            for (&coordinate, &centre) in point.iter().zip(centre) {
                square = (coordinate - centre).mul_add(coordinate - centre, square);
            }
            *cube = square * square.sqrt();
        }
        polynomial[0] = splat(simd, 1.0);
        let mut filled = 1;
        for (axis, &coordinate) in point.iter().enumerate() {
            polynomial[filled] = coordinate;
            for (term, &other) in polynomial[filled + 1..].iter_mut().zip(&point[..=axis]) {
                *term = coordinate * other;
            }
            filled += axis + 2;
        }
        self.weights.product(simd, features, out);
    }
}
