//! `gsakit._core.summaries`.

#[pyo3::pymodule(submodule)]
pub mod summaries {
    use gsakit_core::score::{levels, moments as core, tmm};
    use gsakit_core::{blocks, compare};
    use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArrayDyn};
    use pyo3::prelude::*;

    use crate::arrays::{Floats, NewArray, NewTable, Scores, column, from_rows};
    use crate::{block::PyBlock, convert::WeightedSets, run::Run};

    #[pymodule_export]
    const DROPPED_BITS: u32 = levels::DROPPED_BITS;

    #[pyfunction]
    fn count_levels<'py>(
        pvalues: PyReadonlyArray2<'py, f32>,
        run: Run,
    ) -> PyResult<NewArray<'py, u64>> {
        let (py, pvalues) = (pvalues.py(), pvalues.as_slice()?);
        let counts = run.compute(py, |control| levels::count(pvalues, control))?;
        Ok(counts.into_pyarray(py))
    }

    #[pyfunction]
    fn look_up_levels(
        pvalues: PyReadonlyArray2<f32>,
        by_level: PyReadonlyArray1<f32>,
        mut out: Scores,
        run: Run,
    ) -> PyResult<()> {
        let (py, pvalues) = (pvalues.py(), pvalues.as_slice()?);
        let (by_level, out) = (by_level.as_slice()?, out.as_slice_mut()?);
        run.compute(py, |control| {
            levels::look_up(pvalues, by_level, out, control)
        })
    }

    #[pyfunction]
    fn unlog(mut values: PyReadwriteArrayDyn<f64>, unit: f64) -> PyResult<()> {
        blocks::unlog(values.as_slice_mut()?, unit);
        Ok(())
    }

    #[derive(FromPyObject)]
    struct Limits {
        near_large: f64,
        large: f64,
    }

    #[derive(IntoPyObject)]
    struct Tally {
        nonzero: u64,
        negative: u64,
        fractional: u64,
        near_large: u64,
        large: u64,
    }

    #[derive(IntoPyObject)]
    struct Survey<'py> {
        totals: NewArray<'py>,
        detected: NewArray<'py>,
        lowest: f64,
        highest: f64,
        tally: Tally,
    }

    #[pyfunction]
    fn survey<'py>(py: Python<'py>, block: PyBlock<'py>, limits: Limits) -> PyResult<Survey<'py>> {
        let Limits { near_large, large } = limits;
        let limits = core::Limits { near_large, large };
        let core::Survey { cells, detected } =
            block.compute(py, |block, control| core::survey(block, limits, control))?;
        let sum =
            |field: fn(&core::CellSurvey) -> u32| cells.iter().map(field).map(u64::from).sum();
        Ok(Survey {
            totals: column(py, &cells, |cell| cell.total),
            detected: column(py, &detected, |&cells| f64::from(cells)),
            lowest: cells.iter().map(|cell| cell.lowest).fold(0.0, f64::min),
            highest: cells.iter().map(|cell| cell.highest).fold(0.0, f64::max),
            tally: Tally {
                nonzero: sum(|cell| cell.nonzero),
                negative: sum(|cell| cell.negative),
                fractional: sum(|cell| cell.fractional),
                near_large: sum(|cell| cell.near_large),
                large: sum(|cell| cell.large),
            },
        })
    }

    #[derive(FromPyObject)]
    struct Extent {
        n_cells: f64,
        largest: f64,
    }

    #[derive(IntoPyObject)]
    struct GeneSums<'py> {
        sum: NewArray<'py>,
        sum_rest: NewArray<'py>,
        squares: NewArray<'py>,
        squares_rest: NewArray<'py>,
        detected: NewArray<'py>,
        lowest: NewArray<'py>,
        highest: NewArray<'py>,
    }

    #[pyfunction]
    fn moments<'py>(
        py: Python<'py>,
        block: PyBlock<'py>,
        extent: Extent,
    ) -> PyResult<GeneSums<'py>> {
        let genes = block.compute(py, |block, control| {
            core::moments(block, extent.n_cells, extent.largest, control)
        })?;
        Ok(GeneSums {
            sum: column(py, &genes, |gene| gene.sum),
            sum_rest: column(py, &genes, |gene| gene.sum_rest),
            squares: column(py, &genes, |gene| gene.squares),
            squares_rest: column(py, &genes, |gene| gene.squares_rest),
            detected: column(py, &genes, |gene| gene.detected),
            lowest: column(py, &genes, |gene| gene.lowest),
            highest: column(py, &genes, |gene| gene.highest),
        })
    }

    #[derive(IntoPyObject)]
    struct Profiles<'py> {
        totals: NewArray<'py>,
        upper_quartiles: NewArray<'py>,
        roots: NewArray<'py>,
    }

    #[pyfunction]
    fn profiles<'py>(
        py: Python<'py>,
        block: PyBlock<'py>,
        n_seen: usize,
    ) -> PyResult<Profiles<'py>> {
        let samples = block.compute(py, |block, control| tmm::profiles(block, n_seen, control))?;
        Ok(Profiles {
            totals: column(py, &samples, |sample| sample.total),
            upper_quartiles: column(py, &samples, |sample| sample.upper_quartile),
            roots: column(py, &samples, |sample| sample.roots),
        })
    }

    #[derive(IntoPyObject)]
    struct Libraries<'py> {
        totals: NewArray<'py>,
        factors: NewArray<'py>,
    }

    #[pyfunction]
    fn libraries<'py>(block: PyBlock<'py>, reference: Floats<'py>) -> PyResult<Libraries<'py>> {
        let (py, reference) = (reference.py(), reference.as_slice()?);
        let samples = block.compute(py, |block, control| {
            tmm::libraries(block, reference, control)
        })?;
        Ok(Libraries {
            totals: column(py, &samples, |sample| sample.total),
            factors: column(py, &samples, |sample| sample.factor),
        })
    }

    /// `graph` lists each cell's neighbours as `MatchedSets` lists each set's genes.
    #[pyfunction]
    fn autocorrelation<'py>(
        scores: PyReadonlyArray2<'py, f32>,
        graph: WeightedSets<'py>,
        run: Run,
    ) -> PyResult<NewArray<'py>> {
        let (py, scores) = (scores.py(), scores.as_array());
        let (neighbours, weights) = (graph.sets.to_sets()?, graph.weights()?.unwrap_or_default());
        let found = run.compute(py, |control| {
            gsakit_core::autocorrelation::autocorrelation(scores, &neighbours, weights, control)
        })?;
        Ok(found.into_pyarray(py))
    }

    #[pyfunction]
    fn rank_sums<'py>(
        scores: PyReadonlyArray2<'py, f32>,
        groups: PyReadonlyArray1<'py, u32>,
        n_groups: usize,
        reference: Option<usize>,
        run: Run,
    ) -> PyResult<NewTable<'py>> {
        let (py, scores, groups) = (scores.py(), scores.as_array(), groups.as_slice()?);
        let sums = run.compute(py, |control| {
            compare::rank_sums(scores, groups, n_groups, reference, control)
        })?;
        Ok(from_rows(
            py,
            sums.iter()
                .map(|sum| [sum.wins, sum.ties, sum.total_score])
                .collect(),
        ))
    }
}
