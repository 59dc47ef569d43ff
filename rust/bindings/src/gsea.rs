//! `gsakit._core.gsea`.

#[pyo3::pymodule(submodule)]
pub mod gsea {
    use gsakit_core::enrich::gsea::{self, Enrichment, Sampling, Significance, Weighting};
    use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::{prelude::*, types::PyDict};

    use crate::{convert::MatchedSets, run::Run};

    #[pymodule_export]
    const MAX_NULL_SCORES: usize = gsea::MAX_NULL_SCORES;

    /// Python's `Weighting`.
    #[derive(FromPyObject)]
    struct PyWeighting {
        exponent: f64,
        absolute: bool,
    }

    impl From<PyWeighting> for Weighting {
        fn from(PyWeighting { exponent, absolute }: PyWeighting) -> Self {
            Self { exponent, absolute }
        }
    }

    /// Python's `Sampling`.
    #[derive(FromPyObject)]
    struct PySampling {
        permutations: Option<usize>,
        particles: usize,
        nes_fdr: bool,
        seed: u64,
    }

    fn columns<'py>(
        py: Python<'py>,
        found: Enrichment,
        tests: &[Significance],
    ) -> PyResult<Bound<'py, PyDict>> {
        let columns = PyDict::new(py);
        columns.set_item("es", found.es.into_pyarray(py))?;
        columns.set_item("edge_offsets", found.edge_offsets.into_pyarray(py))?;
        columns.set_item("edge_genes", found.edge_genes.into_pyarray(py))?;
        let add = |name: &str, field: fn(&Significance) -> Option<f64>| {
            let values: Option<Vec<f64>> = tests.iter().map(field).collect();
            values.map_or(Ok(()), |values| {
                columns.set_item(name, values.into_pyarray(py))
            })
        };
        add("nes", |test| Some(test.nes))?;
        add("pvalue", |test| Some(test.pvalue))?;
        add("log2_error", |test| Some(test.log2_error))?;
        add("padj", |test| test.fdr)?;
        Ok(columns)
    }

    #[pyfunction]
    fn permute_genes<'py>(
        py: Python<'py>,
        statistics: PyReadonlyArray1<'py, f64>,
        sets: MatchedSets<'py>,
        weighting: PyWeighting,
        sampling: PySampling,
        run: Run,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (statistics, sets) = (statistics.as_array().to_vec(), sets.to_sets()?);
        let PySampling {
            permutations,
            particles,
            nes_fdr,
            seed,
        } = sampling;
        let sampling = match permutations {
            Some(permutations) => Sampling::Plain {
                permutations,
                nes_fdr,
            },
            None => Sampling::Multilevel { particles },
        };
        let (found, tests) = run.compute(py, |control| {
            gsea::permute_genes(
                &statistics,
                &sets,
                weighting.into(),
                sampling,
                seed,
                control,
            )
        })?;
        columns(py, found, &tests)
    }

    #[pyfunction]
    fn scores_by_ranking<'py>(
        py: Python<'py>,
        statistics: PyReadonlyArray2<'py, f64>,
        sets: MatchedSets<'py>,
        weighting: PyWeighting,
        run: Run,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let (statistics, sets) = (statistics.as_array(), sets.to_sets()?);
        let scores = run.compute(py, |control| {
            gsea::scores_by_ranking(statistics, &sets, weighting.into(), control)
        })?;
        Ok(scores.into_pyarray(py))
    }

    #[pyfunction]
    fn test_against<'py>(
        py: Python<'py>,
        statistics: PyReadonlyArray1<'py, f64>,
        sets: MatchedSets<'py>,
        weighting: PyWeighting,
        null: PyReadonlyArray2<'py, f32>,
        nes_fdr: bool,
        run: Run,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (statistics, sets) = (statistics.as_array().to_vec(), sets.to_sets()?);
        let null = null.as_array();
        let (found, tests) = run.compute(py, |control| {
            let found = gsea::enrichment(&statistics, &sets, weighting.into())?;
            let tests = gsea::test_against(&found.es, null, nes_fdr, control)?;
            Ok((found, tests))
        })?;
        columns(py, found, &tests)
    }
}
