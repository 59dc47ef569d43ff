//! A block of cells, read one normalised row at a time, and the ways to share its rows among threads.

use std::ops::Range;

use rayon::prelude::*;

use crate::numeric::simd::{F64s, Simd, arch, with_simd};
use crate::numeric::slices::count;
use crate::rows::{Row, Rows};
use crate::{Control, Result, ensure};

/// Larger values are refused as infinite ones are, so that sums of squares stay finite.
pub const LARGEST_VALUE: f64 = 1e30;
/// In a gene map, a column that no gene takes.
pub const UNUSED: u32 = u32::MAX;

const ROWS_PER_TASK: usize = 16;
const LEAST_ROWS_PER_PART: usize = 640;
const MOST_PARTS: usize = 16;

/// Which gene each column of the data is.
#[derive(Clone, Copy)]
pub struct GeneMap<'a> {
    /// A gene or `UNUSED` for each column. Unused columns still count in a cell's total.
    pub genes: &'a [u32],
    /// Whether the columns of one gene are added, as counts are, rather than averaged.
    pub add_repeats: bool,
}

/// What is done to a cell's values.
#[derive(Clone, Copy)]
pub struct Scaling<'a> {
    /// Whether negative values, which are strays among counts, are read as 0.
    pub drop_negative: bool,
    /// If set, the values are `log1p` of counts in the base whose natural logarithm this is, and
    /// are first turned back.
    pub stored_unit: Option<f64>,
    /// If set, each cell is scaled to it and then `log1p` is taken.
    pub target_total: Option<f64>,
    /// The natural logarithm of the base of that `log1p`.
    pub unit: f64,
    /// What stands for each cell's total in that scaling.
    pub sizes: Option<&'a [f64]>,
}

/// The genes that a reader has a use for.
#[derive(Clone, Copy)]
pub struct Needed<'a>(Option<&'a [bool]>);

impl<'a> Needed<'a> {
    pub const ALL: Self = Self(None);

    /// Leaving the others out takes time too, and pays only if they are the greater part.
    pub fn marked(genes: &'a [bool]) -> Self {
        Self((2 * (count(genes, |marked| marked) as usize) < genes.len()).then_some(genes))
    }
}

/// Cells as a method sees them: checked, normalised, and in the method's gene order.
pub struct Block<'a> {
    rows: &'a dyn Rows,
    scaling: Scaling<'a>,
    gene_map: Option<&'a [u32]>,
    /// If any gene has several columns: whether each has, and what to multiply its sum by.
    repeats: Option<(Vec<bool>, Vec<f64>)>,
    n_genes: usize,
}

impl<'a> Block<'a> {
    pub fn new(
        rows: &'a dyn Rows,
        scaling: Scaling<'a>,
        gene_map: Option<GeneMap<'a>>,
        n_genes: usize,
    ) -> Result<Self> {
        let (n_cells, n_columns) = rows.shape();
        ensure!(
            n_cells.max(n_columns) < UNUSED as usize,
            "the block is too large"
        );
        ensure!(
            scaling.sizes.is_none_or(|sizes| sizes.len() == n_cells),
            "there must be a size for each cell"
        );
        let fits = gene_map.map_or(n_columns == n_genes, |map| {
            map.genes.len() == n_columns
                && map
                    .genes
                    .iter()
                    .all(|&gene| gene == UNUSED || (gene as usize) < n_genes)
        });
        ensure!(
            fits,
            "the block's {n_columns} columns do not fit the {n_genes} genes"
        );
        let repeats = gene_map.and_then(|map| {
            let mut copies = vec![0.0; n_genes];
            map.genes
                .iter()
                .filter(|&&gene| gene != UNUSED)
                .for_each(|&gene| copies[gene as usize] += 1.0);
            let share = |&copies: &f64| if map.add_repeats { 1.0 } else { copies.recip() };
            let repeated = Vec::from_iter(copies.iter().map(|&copies| copies > 1.0));
            (repeated.contains(&true)).then(|| (repeated, copies.iter().map(share).collect()))
        });
        Ok(Self {
            rows,
            scaling,
            gene_map: gene_map.map(|map| map.genes),
            repeats,
            n_genes,
        })
    }

    pub fn n_cells(&self) -> usize {
        self.rows.shape().0
    }

    pub fn n_genes(&self) -> usize {
        self.n_genes
    }

    /// The storage, if a method sees its whole counts as they are.
    pub(crate) fn unchanged(&self) -> Option<&dyn Rows> {
        let scaled = self.scaling.stored_unit.or(self.scaling.target_total);
        (self.gene_map.is_none() && scaled.is_none()).then_some(self.rows)
    }

    pub fn read(&self, cell: usize, row: &mut Row) -> Result<()> {
        self.read_only(cell, row, Needed::ALL)
    }

    /// As `read`, but genes that are not needed may be left out.
    pub fn read_only(&self, cell: usize, row: &mut Row, needed: Needed) -> Result<()> {
        let total = self.read_unscaled(cell, row)?;
        if let Some(marks) = needed.0 {
            row.keep_genes(marks);
        }
        if let Some(target_total) = self.scaling.target_total {
            let size = self.scaling.sizes.map_or(total, |sizes| sizes[cell]);
            log_scale(&mut row.values, (target_total / size).min(f64::MAX));
            if self.scaling.unit != 1.0 {
                (row.values.iter_mut()).for_each(|value| *value /= self.scaling.unit);
            }
        }
        Ok(())
    }

    /// The genes that `read` gives, with their values before the logarithm. Returns the cell's total.
    pub fn read_unscaled(&self, cell: usize, row: &mut Row) -> Result<f64> {
        self.rows.read(cell, row)?;
        let mut total = checked_total(&row.values)?;
        if self.scaling.drop_negative {
            row.retain(|_, value| value > 0.0);
            total = checked_total(&row.values)?;
        }
        if let Some(unit) = self.scaling.stored_unit {
            unlog(&mut row.values, unit);
            total = checked_total(&row.values)?;
        }
        if let Some(map) = self.gene_map {
            for column in &mut row.genes {
                *column = map[*column as usize];
            }
            if count(&row.genes, |gene| gene == UNUSED) > 0 {
                row.retain(|gene, _| gene != UNUSED);
            }
        }
        if let Some((repeated, shares)) = &self.repeats {
            row.merge_repeats(repeated, shares);
        }
        Ok(total)
    }

    /// Calls `visit` on every cell in parallel, with that cell's equal share of `out`.
    pub fn map_rows<T: Send>(
        &self,
        out: &mut [T],
        control: &Control,
        visit: impl Fn(&Row, &mut [T]) + Sync,
    ) -> Result<()> {
        let width = self.row_width(out.len())?;
        control.plan(self.n_cells());
        out.par_chunks_mut(ROWS_PER_TASK * width)
            .enumerate()
            .try_for_each_init(Row::default, |row, (task, out)| {
                for (cell, out) in (task * ROWS_PER_TASK..).zip(out.chunks_mut(width)) {
                    self.read(cell, row)?;
                    visit(row, out);
                }
                control.advance(out.len() / width)
            })
    }

    /// The values for each cell in an array of `len`.
    pub fn row_width(&self, len: usize) -> Result<usize> {
        let width = len.checked_div(self.n_cells()).unwrap_or(1);
        ensure!(
            width > 0 && len == width * self.n_cells(),
            "the array does not have a row a cell"
        );
        Ok(width)
    }

    /// Adds every cell into one of a few accumulators, which are returned in cell order. Their
    /// number depends on the block alone, so sums do not depend on the threads.
    pub fn fold_rows<A: Send>(
        &self,
        control: &Control,
        empty: impl Fn() -> A + Sync,
        add: impl Fn(&mut A, usize, &Row) + Sync,
    ) -> Result<Vec<A>> {
        control.plan(self.n_cells());
        let parts = (self.n_cells() / LEAST_ROWS_PER_PART).clamp(2, MOST_PARTS) & !1;
        let fold = |mut cells: Range<usize>| {
            let (mut total, mut row) = (empty(), Row::default());
            cells.try_for_each(|cell| {
                self.read(cell, &mut row)?;
                add(&mut total, cell, &row);
                if cell % ROWS_PER_TASK == 0 {
                    control.advance(ROWS_PER_TASK)
                } else {
                    Ok(())
                }
            })?;
            Ok(total)
        };
        self.spans(self.n_cells().div_ceil(parts))
            .map(fold)
            .collect()
    }

    /// The cells in consecutive ranges of at most `len`.
    pub fn spans(&self, len: usize) -> impl IndexedParallelIterator<Item = Range<usize>> + use<> {
        let n_cells = self.n_cells();
        (0..n_cells)
            .into_par_iter()
            .step_by(len.max(1))
            .map(move |start| start..n_cells.min(start + len))
    }
}

#[with_simd(checked_total = arch())]
#[inline(always)]
fn checked_total_with<S: Simd>(simd: S, values: &[f64]) -> Result<f64> {
    let finite = count(values, |value| value.abs() <= LARGEST_VALUE);
    ensure!(
        finite as usize == values.len(),
        "the matrix holds a value that is not finite"
    );
    Ok(F64s::total(simd, values))
}

#[with_simd(log_scale = arch())]
#[inline(always)]
fn log_scale_with<S: Simd>(simd: S, values: &mut [f64], scale: f64) {
    let scale = F64s::splat(simd, scale);
    for chunk in values.chunks_mut(F64s::<S>::LANES) {
        F64s::load_padded(simd, chunk)
            .mul_add(scale, scale.constant(1.0))
            .ln()
            .store_clipped(chunk);
    }
}

/// Undoes `log1p` in the base whose natural logarithm is `unit`, to within 1e-11 of each result.
#[with_simd(unlog = arch())]
#[inline(always)]
pub fn unlog_with<S: Simd>(simd: S, values: &mut [f64], unit: f64) {
    for chunk in values.chunks_mut(F64s::<S>::LANES) {
        let logs = F64s::load_padded(simd, chunk) * unit;
        // Near 0, taking 1 away would leave few digits.
        let is_small = logs.abs().less_than(logs.constant(1e-4));
        let series = logs * logs.polynomial(&[1.0, 1.0 / 2.0, 1.0 / 6.0]);
        F64s::select(is_small, series, logs.exp() - 1.0).store_clipped(chunk);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn logs_of_every_size_are_undone() {
        let logs = Vec::from_iter((-300..18).map(|step| 10f64.powf(f64::from(step) / 10.0)));
        let mut counts = logs.clone();
        super::unlog(&mut counts, 2.0);
        for (log, count) in logs.iter().zip(counts) {
            assert!((count / (2.0 * log).exp_m1() - 1.0).abs() < 1e-11, "{log}");
        }
    }
}
