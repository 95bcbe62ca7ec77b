//! tierra's numerical kernels: slices in, slices out, no Python.

pub mod atmosphere;
pub mod binning;
pub mod bounded;
pub mod enumeration;
mod error;
pub mod model;
pub mod parallel;
pub mod random;
pub mod response;
pub mod sampler;
pub mod simd;
pub mod single;

pub use error::{Error, Result};
