//! The exports of trip.bide, as a user of PyO3 and pyo3-async-runtimes would write them.

use pyo3::exceptions::PyStopAsyncIteration;
use pyo3::prelude::*;
use pyo3_async_runtimes::tokio::future_into_py;

#[pyclass(get_all)]
#[derive(Clone)]
struct Point {
    x: i64,
    y: f64,
    label: String,
}

#[pymethods]
impl Point {
    #[new]
    fn new(x: i64, y: f64, label: String) -> Point {
        Point { x, y, label }
    }
}

#[pyclass]
struct Ticks(std::ops::Range<i64>);

#[pymethods]
impl Ticks {
    fn __aiter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __anext__<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let item = self.0.next();
        future_into_py(py, async move { item.ok_or_else(|| PyStopAsyncIteration::new_err(())) })
    }
}

#[pyfunction]
fn nothing(py: Python) -> PyResult<Bound<PyAny>> {
    future_into_py(py, async { Ok(()) })
}

#[pyfunction]
fn add(a: i64, b: i64) -> i64 {
    a + b
}

#[pyfunction]
fn ticks(count: i64) -> Ticks {
    Ticks(0..count)
}

#[pyfunction]
fn echo(points: Vec<Point>) -> Vec<Point> {
    points
}

/// The fields of a dataclass, which is what Bide's bindings take and give.
#[derive(FromPyObject)]
struct Fields {
    x: i64,
    y: f64,
    label: String,
}

#[pyfunction]
fn echo_as<'py>(points: Vec<Fields>, class: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyAny>>> {
    points.into_iter().map(|point| class.call1((point.x, point.y, point.label))).collect()
}

#[pymodule]
mod peer {
    #[pymodule_export]
    use super::{Point, add, echo, echo_as, nothing, ticks};
}
