//! Tensor-product interpolation on uneven nodes.

use crate::model::step::Arrays;
use crate::response::cell_of;
use crate::simd::{Simd, SimdBase, SimdFloat, simd};
use crate::single::*;

/// One axis: in each cell, the weights of up to four consecutive nodes are cubics in the position.
struct Axis {
    edges: Vec<f32>,
    nodes: usize,
    /// `[cells]`: the first node that each cell uses.
    first: Vec<usize>,
    /// How many nodes a cell uses.
    span: usize,
    /// `[cells]` of `[span, 4]`: ascending powers of the fraction through the cell.
    weights: Vec<Block>,
}

/// A vector at each node.
pub struct Table {
    axes: Vec<Axis>,
    /// `[blocks, nodes]`, with the last axis varying fastest.
    values: Vec<Block>,
    blocks: usize,
    /// Where each corner around a point lies, from the first.
    offsets: Vec<usize>,
}

impl Axis {
    /// From the arrays `edges`, `first` and `weights[cells, span, 4]`, whose names end in the axis's number.
    fn new(arrays: &Arrays, number: usize, nodes: usize) -> Self {
        let own = |name: &str| arrays.get(&format!("{name}{number}"));
        let span = own("weights").shape[1];
        Self {
            edges: own("edges").values.to_vec(),
            nodes,
            first: own("first").values.iter().map(|&node| node as usize).collect(),
            span,
            weights: own("weights").values.chunks(4 * span).map(block_of).collect(),
        }
    }

    /// Returns each node's weight, and moves each lane's `first` node on to this axis.
    #[inline(always)]
    fn locate<S: Simd>(&self, simd: S, position: Lanes<S>, first: &mut [usize; WIDTH]) -> [Lanes<S>; 4] {
        let mut cubics = [splat(simd, 0.0); WIDTH];
        let mut from_left = [0.0; WIDTH];
        let mut widths = [0.0; WIDTH];
        for lane in 0..WIDTH {
            let x = position[lane];
            let cell = cell_of(&self.edges, x);
            from_left[lane] = x - self.edges[cell];
            widths[lane] = self.edges[cell + 1] - self.edges[cell];
            cubics[lane] = load(simd, &self.weights[cell].0);
            first[lane] = first[lane] * self.nodes + self.first[cell];
        }
        let t = (load(simd, &from_left) / load(simd, &widths)).max(0.0).min(1.0);
        let cubics = transpose(cubics);
        let mut weights = [t; 4];
        for (weight, c) in weights.iter_mut().zip(cubics.as_chunks::<4>().0) {
            *weight = c[3].mul_add(t, c[2]).mul_add(t, c[1]).mul_add(t, c[0]);
        }
        weights
    }
}

fn block_of(values: &[f32]) -> Block {
    let mut block = Block::default();
    block.0[..values.len()].copy_from_slice(values);
    block
}

impl Table {
    /// From `table[nodes of each axis, channels]`, and each axis's arrays.
    pub fn new(arrays: &Arrays) -> Self {
        let table = arrays.get("table");
        let (&channels, shape) = table.shape.split_last().expect("the table needs channels");
        let axes: Vec<Axis> =
            shape.iter().enumerate().map(|(at, &nodes)| Axis::new(arrays, at, nodes)).collect();
        let nodes: usize = shape.iter().product();
        let blocks = channels.div_ceil(WIDTH);
        let mut padded = vec![Block::default(); blocks * nodes];
        for (node, values) in table.values.chunks(channels).enumerate() {
            for (block, values) in values.chunks(WIDTH).enumerate() {
                padded[block * nodes + node] = block_of(values);
            }
        }
        let mut offsets = vec![0];
        for axis in &axes {
            let at_step = |step| offsets.iter().map(move |offset| offset * axis.nodes + step);
            offsets = (0..axis.span).flat_map(at_step).collect();
        }
        Self { axes, values: padded, blocks, offsets }
    }

    pub fn axes(&self) -> usize {
        self.axes.len()
    }

    pub fn corners(&self) -> usize {
        self.offsets.len()
    }

    /// The number of channels, rounded up to whole blocks.
    pub fn padded_channels(&self) -> usize {
        self.blocks * WIDTH
    }

    /// Writes each corner's weight, in the order of `offsets`. Returns each lane's first node.
    #[inline(always)]
    fn weigh_corners<S: Simd>(
        &self,
        simd: S,
        position: &[Lanes<S>],
        weights: &mut [Lanes<S>],
    ) -> [usize; WIDTH] {
        let mut first = [0; WIDTH];
        let mut count = 1;
        weights[0] = splat(simd, 1.0);
        for (axis, &x) in self.axes.iter().zip(position) {
            let along = axis.locate(simd, x, &mut first);
            for step in (0..axis.span).rev() {
                for corner in 0..count {
                    weights[step * count + corner] = weights[corner] * along[step];
                }
            }
            count *= axis.span;
        }
        first
    }

    /// Interpolates at one point in each lane. `weights` is room for one value at each corner.
    #[simd]
    pub fn interpolate<S: Simd>(
        &self,
        simd: S,
        position: &[Lanes<S>],
        weights: &mut [Lanes<S>],
        out: &mut [Lanes<S>],
    ) {
        // This many lanes' sums and addresses fit in registers.
        const TOGETHER: usize = 4;
        let first = self.weigh_corners(simd, position, weights);
        let reach = self.offsets[self.offsets.len() - 1] + 1;
        let by_block = self.values.chunks(self.values.len() / self.blocks);
        for (values, out) in by_block.zip(out.as_chunks_mut::<WIDTH>().0) {
            let mut by_lane = [splat(simd, 0.0); WIDTH];
            for group in (0..WIDTH).step_by(TOGETHER) {
                let mut around = [values; TOGETHER];
                for lane in 0..TOGETHER {
                    around[lane] = &values[first[group + lane]..][..reach];
                }
                let mut sums = [splat(simd, 0.0); TOGETHER];
                for (&offset, weights) in self.offsets.iter().zip(weights.iter()) {
                    for lane in 0..TOGETHER {
                        sums[lane] =
                            load(simd, &around[lane][offset].0).mul_add(weights[group + lane], sums[lane]);
                    }
                }
                by_lane[group..][..TOGETHER].copy_from_slice(&sums);
            }
            *out = transpose(by_lane);
        }
    }
}
