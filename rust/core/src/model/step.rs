//! One step towards a spectrum, as `tierra.fitting.steps` declares it: a source makes one, a term changes it.

use crate::simd::Simd;
use crate::single::*;
use std::any::Any;
use std::sync::{Arc, OnceLock};

pub struct Array {
    pub shape: Vec<usize>,
    /// In row-major order.
    pub values: Aligned,
}

/// Arrays by name, and what a step has built of them.
#[derive(Default)]
pub struct Arrays {
    named: Vec<(String, Arc<Array>)>,
    built: OnceLock<Box<dyn Any + Send + Sync>>,
}

pub struct Step {
    /// That of its function.
    pub name: String,
    /// Where its parameters lie in the whole vector, in the order in which Python declared them.
    pub slots: Vec<(String, usize)>,
    /// Arrays whose last axis is the bins.
    pub by_bin: Arrays,
    /// The others, which every selection of bins shares.
    pub tables: Arc<Arrays>,
}

/// A step, with its parameters in each lane.
pub struct Inputs<'a, S: Simd> {
    pub step: &'a Step,
    pub parameters: &'a [Lanes<S>],
}

/// One spectrum in each lane. Only some of the data's bins may be here, so a step must treat each by itself.
pub struct Spectrum<S: Simd> {
    /// Above `baseline`, so that single precision keeps their digits.
    pub depths: Vec<Lanes<S>>,
    pub baseline: f32,
    /// The mean and the standard deviation over all the bins. A source sets them if its terms need them.
    pub mean: Lanes<S>,
    pub spread: Lanes<S>,
    /// Zero, unless the source sets it to -inf where its parameters are impossible together.
    pub log_prior: Lanes<S>,
    /// Room to work in, which a step may enlarge.
    pub scratch: Vec<Lanes<S>>,
}

pub type Function<S> = fn(S, &Inputs<S>, &mut Spectrum<S>);

#[inline(always)]
fn named<'a, T>(entries: &'a [(String, T)], name: &str) -> &'a T {
    match entries.iter().find(|(key, _)| key == name) {
        Some((_, value)) => value,
        None => panic!("the step does not declare {name}"),
    }
}

impl Arrays {
    /// The arrays of `base` are shared, and serve where `own` lacks their names.
    pub fn new(own: Vec<(String, Array)>, base: Option<&Self>) -> Self {
        let own = own.into_iter().map(|(name, array)| (name, Arc::new(array)));
        let shared = base.into_iter().flat_map(|base| base.named.clone());
        Self { named: own.chain(shared).collect(), built: OnceLock::new() }
    }

    #[inline(always)]
    pub fn get(&self, name: &str) -> &Array {
        named(&self.named, name).as_ref()
    }

    /// Returns what `build` makes of these arrays. It runs only the first time.
    #[inline(always)]
    pub fn built<T: Any + Send + Sync>(&self, build: impl FnOnce(&Self) -> T) -> &T {
        let built = self.built.get_or_init(|| Box::new(build(self)));
        built.downcast_ref().expect("two functions have built on the same arrays")
    }
}

impl<'a, S: Simd> Inputs<'a, S> {
    #[inline(always)]
    pub fn parameter(&self, name: &str) -> Lanes<S> {
        self.parameters[*named(&self.step.slots, name)]
    }

    #[inline(always)]
    pub fn optional(&self, name: &str) -> Option<Lanes<S>> {
        self.step.slots.iter().find(|(key, _)| key == name).map(|&(_, slot)| self.parameters[slot])
    }

    #[inline(always)]
    pub fn parameter_or(&self, name: &str, absent: Lanes<S>) -> Lanes<S> {
        self.optional(name).unwrap_or(absent)
    }

    /// All of the step's parameters, which lie side by side.
    #[inline(always)]
    pub fn in_order(&self) -> &'a [Lanes<S>] {
        let first = self.step.slots.first().map_or(0, |&(_, slot)| slot);
        &self.parameters[first..][..self.step.slots.len()]
    }

    #[inline(always)]
    pub fn by_bin(&self, name: &str) -> &'a [f32] {
        &self.step.by_bin.get(name).values
    }

    #[inline(always)]
    pub fn table(&self, name: &str) -> &'a [f32] {
        &self.step.tables.get(name).values
    }
}

/// Returns the first `count` values of a spectrum's scratch.
#[inline(always)]
pub fn room<S: Simd>(simd: S, scratch: &mut Vec<Lanes<S>>, count: usize) -> &mut [Lanes<S>] {
    if scratch.len() < count {
        scratch.resize(count, splat(simd, 0.0));
    }
    &mut scratch[..count]
}
