//! tierra's numerical kernels: slices in, slices out, no Python.

pub mod binning;
pub mod enumeration;
mod error;
pub mod noise;
pub mod parallel;
pub mod response;
mod screening;
pub mod simd;

pub use error::{Error, Result};
