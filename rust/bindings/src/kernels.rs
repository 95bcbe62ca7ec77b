//! Bindings for binning, enumeration and random numbers.

use crate::call::{Outcome, elements};
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::prelude::*;
use tierra_core::enumeration::{SUMMARIES, Subset, Support, enumerate, scratch_size};
use tierra_core::random::Distribution;
use tierra_core::response::{Curve, Response};
use tierra_core::{binning, ensure, random};

type Array<'py> = PyReadonlyArrayDyn<'py, f64>;
type Table<'py> = Option<(PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, f64>)>;

fn vector<'a>(name: &str, array: &'a Array) -> Outcome<&'a [f64]> {
    ensure!(array.ndim() == 1, "{name} must be one-dimensional, not of shape {:?}", array.shape());
    elements(array)
}

fn curve(name: &str, table: Table) -> Outcome<Option<Curve>> {
    let Some((wavelength, value)) = table else {
        return Ok(None);
    };
    Ok(Some(Curve::new(name, wavelength.to_vec()?, value.to_vec()?)?))
}

#[derive(FromPyObject)]
pub enum Depth<'py> {
    Double(Array<'py>),
    Single(PyReadonlyArrayDyn<'py, f32>),
}

#[pyclass(frozen, module = "tierra._core")]
pub struct Binner(binning::Binner);

#[pymethods]
impl Binner {
    #[new]
    fn new(
        wavelength: Array,
        lower: Array,
        upper: Array,
        shifts: Array,
        resolving_power: Table,
        throughput: Table,
    ) -> Outcome<Self> {
        let py = wavelength.py();
        let response = Response {
            resolving_power: curve("resolving power", resolving_power)?,
            throughput: curve("throughput", throughput)?,
        };
        let wavelength = vector("wavelength", &wavelength)?;
        let shifts = vector("shifts", &shifts)?;
        let lower = vector("lower", &lower)?;
        let upper = vector("upper", &upper)?;
        Ok(Self(py.detach(|| binning::Binner::new(wavelength, lower, upper, shifts, &response))?))
    }

    fn apply(&self, py: Python<'_>, depth: Depth, mut out: PyReadwriteArrayDyn<f64>) -> Outcome<()> {
        let shape = match &depth {
            Depth::Double(array) => array.shape(),
            Depth::Single(array) => array.shape(),
        };
        let points = self.0.points();
        let (shifts, bins) = self.0.shape();
        ensure!(
            shape.last() == Some(&points),
            "depth has shape {shape:?}, but its last axis must match the {points} wavelengths"
        );
        let spectra = shape.iter().product::<usize>() / points;
        ensure!(out.len() == spectra * shifts * bins, "the output has the wrong size");
        let out = out.as_slice_mut()?;
        match &depth {
            Depth::Double(array) => elements(array).map(|depth| py.detach(|| self.0.apply(depth, out)))??,
            Depth::Single(array) => elements(array).map(|depth| py.detach(|| self.0.apply(depth, out)))??,
        }
        Ok(())
    }
}

#[pyfunction]
pub fn enumerate_posterior<'py>(
    py: Python<'py>,
    observations: Array,
    spectra: Array,
    labels: Array,
    sigma: Array,
    level: f64,
    subsets: Vec<(Option<Vec<bool>>, Option<usize>)>,
) -> Outcome<Bound<'py, PyArray2<f64>>> {
    let labels = vector("labels", &labels)?;
    let sigma = vector("sigma", &sigma)?;
    let states = labels.len();
    let bins = sigma.len();
    ensure!(
        matches!(*spectra.shape(), [first, .., last] if first == states && last == bins)
            && spectra.ndim() <= 3,
        "spectra has shape {:?}, but {states} labels and {bins} sigma values need [{states}, nuisance, {bins}]",
        spectra.shape()
    );
    ensure!(
        matches!(*observations.shape(), [_, last] if last == bins),
        "observations has shape {:?}, but {bins} sigma values need [n, {bins}]",
        observations.shape()
    );
    let subsets: Vec<Subset> =
        subsets.into_iter().map(|(states, nuisance)| Subset { states, nuisance }).collect();
    let result = PyArray2::zeros(py, [subsets.len() * SUMMARIES, observations.shape()[0]], false);
    let support = Support { spectra: elements(&spectra)?, labels, sigma, subsets: &subsets };
    let scratch = PyArray1::zeros(py, scratch_size(observations.shape()[0], &support), false);
    let observations = elements(&observations)?;
    let mut scratch = scratch.readwrite();
    let scratch = scratch.as_slice_mut()?;
    let mut out = result.readwrite();
    let out = out.as_slice_mut()?;
    py.detach(|| enumerate(observations, &support, level, scratch, out))?;
    Ok(result)
}

#[pyfunction]
pub fn fill_random(
    py: Python<'_>,
    mut out: PyReadwriteArrayDyn<f64>,
    seed: u64,
    stream: u64,
    normal: bool,
) -> Outcome<()> {
    let out = out.as_slice_mut()?;
    let distribution = if normal { Distribution::Normal } else { Distribution::Uniform };
    Ok(py.detach(|| random::fill(distribution, seed, stream, out))?)
}
