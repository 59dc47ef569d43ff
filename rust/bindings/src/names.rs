//! `gsakit._core.names`.

#[pyo3::pymodule(submodule)]
pub mod names {
    use gsakit_core::names::{self, Located};
    use numpy::PyArray1;
    use pyo3::{prelude::*, types::PyString};

    #[pyfunction]
    fn locate<'py>(
        py: Python<'py>,
        wanted: Vec<Bound<'py, PyString>>,
        genes: Vec<Bound<'py, PyString>>,
    ) -> (Bound<'py, PyArray1<i64>>, Vec<usize>) {
        let [wanted, genes] = [&wanted, &genes]
            .map(|names| Vec::from_iter(names.iter().map(|name| name.to_string_lossy())));
        let Located { positions, loose } = names::locate(&wanted, &genes);
        let positions = positions
            .into_iter()
            .map(|at| at.map_or(-1, |at| at as i64));
        (PyArray1::from_iter(py, positions), loose)
    }
}
