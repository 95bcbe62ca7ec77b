//! Tensor-product interpolation on uneven nodes.

use crate::response::cell_of;
use crate::simd::*;
use crate::{Result, ensure};

/// One axis: in each cell, the weights of up to four consecutive nodes are cubics in the position.
pub struct Axis {
    /// Cell edges.
    pub edges: Vec<f64>,
    pub nodes: usize,
    /// `[cells]`: the first node that each cell uses.
    pub first: Vec<usize>,
    /// `[cells, span, 4]`: ascending powers of the fraction through the cell.
    pub weights: Vec<f64>,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Block([f64; LANES]);

/// A vector at each node.
pub struct Table {
    axes: Vec<Axis>,
    /// `[blocks, nodes]`, with the last axis varying fastest.
    values: Vec<Block>,
    blocks: usize,
}

/// The corners around a point in each lane.
pub struct Stencil<S: Simd> {
    offsets: Vec<usize>,
    weights: Vec<Vector<S>>,
}

impl Axis {
    fn span(&self) -> usize {
        self.weights.len() / (4 * self.first.len())
    }
}

fn require_consistent(axes: &[Axis], values: usize, channels: usize) -> Result<()> {
    for axis in axes {
        let cells = axis.first.len();
        ensure!(
            cells > 0 && axis.edges.len() == cells + 1 && axis.weights.len() == 4 * cells * axis.span(),
            "an axis needs weights for each of its cells"
        );
        ensure!(
            axis.first.iter().all(|first| first + axis.span() <= axis.nodes),
            "a cell reaches past its axis"
        );
    }
    let nodes: usize = axes.iter().map(|axis| axis.nodes).product();
    ensure!(
        channels > 0 && values == nodes * channels,
        "the table needs {channels} values at each of {nodes} nodes"
    );
    Ok(())
}

impl<S: Simd> Stencil<S> {
    pub fn empty() -> Self {
        Self { offsets: Vec::new(), weights: Vec::new() }
    }

    /// Finds the corners around one point in each lane. Returns each lane's first node; the corners'
    /// offsets from it are the same in every lane.
    #[inline(always)]
    fn locate(&mut self, simd: S, axes: &[Axis], position: &[Vector<S>]) -> [usize; LANES] {
        let corners = axes.iter().map(Axis::span).product();
        self.weights.resize(corners, splat(simd, 0.0));
        self.offsets.resize(corners, 0);
        self.weights[0] = splat(simd, 1.0);
        self.offsets[0] = 0;
        let mut first = [0; LANES];
        let mut count = 1;
        for (axis, &x) in axes.iter().zip(position) {
            let span = axis.span();
            let mut cell = [0; LANES];
            let mut left = [0.0; LANES];
            let mut right = [0.0; LANES];
            for lane in 0..LANES {
                cell[lane] = cell_of(&axis.edges, x[lane]);
                left[lane] = axis.edges[cell[lane]];
                right[lane] = axis.edges[cell[lane] + 1];
                first[lane] = first[lane] * axis.nodes + axis.first[cell[lane]];
            }
            let t = ((x - load(simd, &left)) / (load(simd, &right) - load(simd, &left))).max(0.0).min(1.0);
            for step in (0..span).rev() {
                let mut weight = [0.0; LANES];
                for lane in 0..LANES {
                    let c = &axis.weights[(cell[lane] * span + step) * 4..][..4];
                    let t = t[lane];
                    weight[lane] = c[0] + t * (c[1] + t * (c[2] + t * c[3]));
                }
                for corner in 0..count {
                    self.weights[step * count + corner] = self.weights[corner] * load(simd, &weight);
                    self.offsets[step * count + corner] = self.offsets[corner] * axis.nodes + step;
                }
            }
            count *= span;
        }
        first
    }
}

impl Table {
    pub fn new(axes: Vec<Axis>, values: &[f64], channels: usize) -> Result<Self> {
        require_consistent(&axes, values.len(), channels)?;
        let nodes = values.len() / channels;
        let blocks = channels.div_ceil(LANES);
        let mut padded = vec![Block([0.0; LANES]); blocks * nodes];
        for (node, values) in values.chunks(channels).enumerate() {
            for (block, values) in values.chunks(LANES).enumerate() {
                padded[block * nodes + node].0[..values.len()].copy_from_slice(values);
            }
        }
        Ok(Self { axes, values: padded, blocks })
    }

    pub fn axes(&self) -> usize {
        self.axes.len()
    }

    /// The number of channels, rounded up to whole lanes.
    pub fn padded_channels(&self) -> usize {
        self.blocks * LANES
    }

    /// Interpolates at one point in each lane.
    #[simd]
    pub fn interpolate<S: Simd>(
        &self,
        simd: S,
        position: &[Vector<S>],
        stencil: &mut Stencil<S>,
        out: &mut [Vector<S>],
    ) {
        let first = stencil.locate(simd, &self.axes, position);
        for (values, out) in
            self.values.chunks(self.values.len() / self.blocks).zip(out.as_chunks_mut::<LANES>().0)
        {
            let mut sums = [splat(simd, 0.0); LANES];
            for (&offset, weights) in stencil.offsets.iter().zip(&stencil.weights) {
                for lane in 0..LANES {
                    sums[lane] =
                        load(simd, &values[first[lane] + offset].0).mul_add(weights[lane], sums[lane]);
                }
            }
            *out = transpose(sums);
        }
    }
}
