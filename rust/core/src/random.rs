//! Counter-based random numbers: Philox4x32-10 (Salmon et al. 2011) and the Box-Muller transform.
//!
//! The key is the seed and the counter is (pair index, stream), so a value depends on nothing else.

use crate::simd::*;
use crate::{Result, parallel, single};
use std::f64::consts::PI;

/// Values made at a time; each counter gives two.
const BLOCK: usize = 256;
const PAIRS: usize = BLOCK / 2;
const LOW_WORD: u64 = 0xffff_ffff;

/// The 32-bit words stay in 64-bit variables so that the compiler vectorises the widening products.
#[inline(always)]
fn philox(key: u64, index: u64, stream: u64) -> (u64, u64) {
    let mut words = [index, index >> 32, stream, stream >> 32];
    let mut keys = [key, key >> 32];
    for _ in 0..10 {
        let first = (words[0] & LOW_WORD) * 0xD251_1F53;
        let second = (words[2] & LOW_WORD) * 0xCD9E_8D57;
        words = [(second >> 32) ^ words[1] ^ keys[0], second, (first >> 32) ^ words[3] ^ keys[1], first];
        keys = [keys[0].wrapping_add(0x9E37_79B9), keys[1].wrapping_add(0xBB67_AE85)];
    }
    ((words[0] & LOW_WORD) | (words[1] << 32), (words[2] & LOW_WORD) | (words[3] << 32))
}

/// The centre of one of 2^52 equal cells of (0, 1).
#[inline(always)]
fn open_unit(bits: u64) -> f64 {
    f64::from_bits((bits >> 12) | 1f64.to_bits()) - (1.0 - f64::EPSILON / 2.0)
}

#[simd]
fn fill_uniform<S: Simd>(_: S, seed: u64, stream: u64, block: u64, out: &mut [f64; BLOCK]) {
    for pair in 0..PAIRS {
        let (first, second) = philox(seed, block * PAIRS as u64 + pair as u64, stream);
        out[pair] = open_unit(first);
        out[PAIRS + pair] = open_unit(second);
    }
}

#[simd]
fn fill_normal<S: Simd>(simd: S, seed: u64, stream: u64, block: u64, out: &mut [f64; BLOCK]) {
    const SINE: [f64; 10] = taylor(1, 2, -1.0);
    const COSINE: [f64; 12] = taylor(0, 2, -1.0);
    let mut uniform = [0.0; BLOCK];
    fill_uniform(simd, seed, stream, block, &mut uniform);
    let (radii, turns) = uniform.as_chunks_mut::<LANES>().0.split_at_mut(PAIRS / LANES);
    for radius in radii.iter_mut() {
        (ln(load(simd, radius)) * -2.0).sqrt().store_array(radius);
    }
    for (i, out) in out.as_chunks_mut::<{ 2 * LANES }>().0.iter_mut().enumerate() {
        // The series converge fast on the half angle, which is then doubled.
        let half = (load(simd, &turns[i]) - 0.5) * PI;
        let sine = half * polynomial(half * half, &SINE);
        let cosine = polynomial(half * half, &COSINE);
        let radius = load(simd, &radii[i]);
        let (low, high) =
            (radius * (cosine - sine) * (cosine + sine)).interleave(radius * 2.0 * sine * cosine);
        low.store_slice(&mut out[..LANES]);
        high.store_slice(&mut out[LANES..]);
    }
}

#[derive(Clone, Copy)]
pub enum Distribution {
    Normal,
    Uniform,
}

fn fill_block(distribution: Distribution, seed: u64, stream: u64, block: u64, out: &mut [f64; BLOCK]) {
    dispatch!(best_level(), simd => match distribution {
        Distribution::Normal => fill_normal(simd, seed, stream, block, out),
        Distribution::Uniform => fill_uniform(simd, seed, stream, block, out),
    });
}

/// Fills `out` with the first values of a stream.
pub fn fill(distribution: Distribution, seed: u64, stream: u64, out: &mut [f64]) -> Result<()> {
    const TASK_BLOCKS: usize = 128;
    // Threads that share a 2 MiB page would both wait for the kernel to zero it.
    let blocks = if out.len() > 1 << 20 { 8 * TASK_BLOCKS } else { TASK_BLOCKS };
    parallel::for_each(out.chunks_mut(blocks * BLOCK).enumerate(), |(task, out)| {
        let fill = |block: usize, out: &mut [f64; BLOCK]| {
            fill_block(distribution, seed, stream, (task * blocks + block) as u64, out);
        };
        let (whole, rest) = out.as_chunks_mut::<BLOCK>();
        whole.iter_mut().enumerate().for_each(|(block, out)| fill(block, out));
        if !rest.is_empty() {
            let mut last = [0.0; BLOCK];
            fill(whole.len(), &mut last);
            rest.copy_from_slice(&last[..rest.len()]);
        }
        Ok(())
    })
}

/// A block of draws, of which the first `left` have yet to be used.
struct Pending {
    values: [f64; BLOCK],
    left: usize,
}

/// Draws from one stream, one value or one for each lane at a time.
pub struct Generator {
    seed: u64,
    stream: u64,
    blocks_used: u64,
    pending: [Pending; 2],
}

impl Generator {
    pub fn new(seed: u64, stream: u64) -> Self {
        Self {
            seed,
            stream,
            blocks_used: 0,
            pending: [(); 2].map(|()| Pending { values: [0.0; BLOCK], left: 0 }),
        }
    }

    #[inline(always)]
    fn take(&mut self, distribution: Distribution, count: usize) -> &[f64] {
        let pending = &mut self.pending[distribution as usize];
        if pending.left < count {
            fill_block(distribution, self.seed, self.stream, self.blocks_used, &mut pending.values);
            self.blocks_used += 1;
            pending.left = BLOCK;
        }
        pending.left -= count;
        &pending.values[pending.left..][..count]
    }

    #[inline(always)]
    pub fn lanes<S: Simd>(&mut self, simd: S, distribution: Distribution) -> single::Lanes<S> {
        let mut narrow = [0.0; single::WIDTH];
        for (narrow, &wide) in narrow.iter_mut().zip(self.take(distribution, single::WIDTH)) {
            *narrow = wide as f32;
        }
        single::load(simd, &narrow)
    }

    #[inline]
    pub fn uniform(&mut self) -> f64 {
        self.take(Distribution::Uniform, 1)[0]
    }

    #[inline]
    pub fn normal(&mut self) -> f64 {
        self.take(Distribution::Normal, 1)[0]
    }

    #[inline]
    pub fn index(&mut self, count: usize) -> usize {
        ((self.uniform() * count as f64) as usize).min(count - 1)
    }
}

/// The index at which the running sum of `weights` passes `remaining`, a uniform draw below their total.
pub fn choose(mut weights: impl Iterator<Item = f64>, mut remaining: f64) -> usize {
    let passes = |weight: f64| {
        remaining -= weight;
        remaining < 0.0
    };
    weights.position(passes).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::philox;

    #[test]
    fn philox_gives_the_published_known_answers() {
        assert_eq!(philox(0, 0, 0), (0xe169c58d_6627e8d5, 0x9b00dbd8_bc57ac4c));
        assert_eq!(philox(!0, !0, !0), (0x41c83b0e_408f276d, 0x6d5451fd_a20bc7c6));
    }
}
