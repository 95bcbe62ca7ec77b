//! What every binding shares: array access, errors and Ctrl-C.

use numpy::ndarray::Dimension;
use numpy::{
    Element, PyArray1, PyReadonlyArray, PyReadonlyArray2, PyReadonlyArrayDyn, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use std::cell::RefCell;
use tierra_core::{Error, ensure};

pyo3::import_exception!(tierra.errors, InputError);

thread_local! {
    /// What a signal handler raised while a kernel ran.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

pub type Object<'py> = Bound<'py, PyAny>;
pub type Flat<'py> = Bound<'py, PyArray1<f64>>;

/// A Python object's attribute, as the type that is expected of it.
macro_rules! field {
    ($owner:expr, $name:expr) => {
        $owner.getattr($name)?.extract().map_err(Into::<PyErr>::into)?
    };
}
pub(crate) use field;

pub struct Failure(PyErr);
pub type Outcome<T> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(match error {
            Error::Input(message) => InputError::new_err(message),
            Error::Interrupted => RAISED.take().unwrap_or_else(|| PyKeyboardInterrupt::new_err(())),
        })
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<numpy::AsSliceError> for Failure {
    fn from(error: numpy::AsSliceError) -> Self {
        Self(error.into())
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

pub fn interrupted() -> bool {
    let raised = Python::try_attach(|py| py.check_signals().err()).flatten();
    raised.map(|error| RAISED.set(Some(error))).is_some()
}

/// The elements in row-major order. `as_slice` alone would also accept Fortran order.
pub fn elements<'a, T: Element, D: Dimension>(array: &'a PyReadonlyArray<T, D>) -> Outcome<&'a [T]> {
    ensure!(array.is_c_contiguous(), "arrays must be C-contiguous");
    Ok(array.as_slice()?)
}

pub fn rows_of<'a>(array: &'a PyReadonlyArray2<f64>, name: &str, width: usize) -> Outcome<&'a [f64]> {
    ensure!(array.shape()[1] == width, "{name} has shape {:?}, but needs [n, {width}]", array.shape());
    elements(array)
}

/// A copy of an array of any layout.
pub fn row_major(array: &PyReadonlyArrayDyn<f64>) -> Vec<f64> {
    let view = array.as_array();
    view.as_slice().map_or_else(|| view.iter().copied().collect(), <[f64]>::to_vec)
}

/// An attribute that is an array.
pub fn floats(owner: &Object, name: &str) -> Outcome<Vec<f64>> {
    Ok(row_major(&field!(owner, name)))
}

/// An attribute that is a list.
pub fn each<T>(owner: &Object, name: &str, convert: impl Fn(&Object) -> Outcome<T>) -> Outcome<Vec<T>> {
    owner.getattr(name)?.try_iter()?.map(|item| convert(&item?)).collect()
}
