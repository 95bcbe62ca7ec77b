//! `tierra._core`: check shapes, release the GIL, call the kernel, map the error.

mod atmosphere;
mod call;
mod kernels;
mod model;
mod predictor;
mod sampling;

use pyo3::prelude::*;
use tierra_core::{parallel, simd};

#[pyfunction]
fn threads() -> usize {
    parallel::threads()
}

#[pyfunction]
fn set_threads(count: usize) {
    parallel::set_threads(count);
}

#[pyfunction]
fn instruction_set() -> String {
    simd::instruction_set()
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    parallel::on_interrupt(call::interrupted);
    module.add("MAX_THREADS", parallel::MAX_THREADS)?;
    module.add_function(wrap_pyfunction!(threads, module)?)?;
    module.add_function(wrap_pyfunction!(set_threads, module)?)?;
    module.add_function(wrap_pyfunction!(instruction_set, module)?)?;
    module.add_function(wrap_pyfunction!(atmosphere::atmosphere_columns, module)?)?;
    module.add_function(wrap_pyfunction!(atmosphere::atmosphere_depths, module)?)?;
    module.add_function(wrap_pyfunction!(atmosphere::slant_opacities, module)?)?;
    module.add_function(wrap_pyfunction!(kernels::enumerate_posterior, module)?)?;
    module.add_function(wrap_pyfunction!(kernels::fill_random, module)?)?;
    module.add_function(wrap_pyfunction!(sampling::bounded_log_prior, module)?)?;
    module.add_function(wrap_pyfunction!(sampling::mixing, module)?)?;
    module.add_function(wrap_pyfunction!(sampling::transform, module)?)?;
    module.add_class::<predictor::Predictor>()?;
    module.add_class::<predictor::Tables>()?;
    module.add_class::<model::Model>()?;
    module.add_class::<kernels::Binner>()
}
