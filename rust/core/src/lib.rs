//! tierra's numerical kernels: slices in, slices out, no Python.

pub mod binning;
pub mod bounded;
pub mod enumeration;
mod error;
pub mod interpolation;
pub mod likelihood;
pub mod noise;
pub mod parallel;
pub mod response;
pub mod sampler;
pub mod simd;

pub use error::{Error, Result};
