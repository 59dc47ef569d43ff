//! `gsakit._core.packed`.

#[pyo3::pymodule(submodule)]
pub mod packed {
    use numpy::PyReadwriteArray1;
    use pyo3::prelude::*;
    use pyo3::types::PyBytes;

    use crate::run::Run;

    #[pyfunction]
    fn inflate(
        chunks: Vec<Bound<PyBytes>>,
        mut out: PyReadwriteArray1<u8>,
        run: Run,
    ) -> PyResult<bool> {
        let chunks = Vec::from_iter(chunks.iter().map(|chunk| chunk.as_bytes()));
        let (py, out) = (out.py(), out.as_slice_mut()?);
        run.compute(py, |control| {
            gsakit_core::inflate::inflate(&chunks, out, control)
        })
    }
}
