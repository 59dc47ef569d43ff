//! A block of cells, borrowed as CSR or dense rows, and read one normalised row at a time.

use std::ops::Range;

use ndarray::ArrayView2;
use rayon::prelude::*;

use crate::numeric::simd::{F64s, Simd, arch, prefetch, with_simd};
use crate::{Control, Error, Result, ensure};

/// Larger values are refused as infinite ones are, so that sums of squares stay finite.
pub const LARGEST_VALUE: f64 = 1e30;
/// In a gene map, a column that no gene takes.
pub const UNUSED: u32 = u32::MAX;

const ROWS_PER_TASK: usize = 16;
const LEAST_ROWS_PER_PART: usize = 640;
const MOST_PARTS: usize = 16;

/// A type that a matrix can be borrowed as.
pub trait Number: Copy + Sync {
    fn to_f64(self) -> f64;
}

macro_rules! number {
    ($($type:ty),*) => {$(impl Number for $type {
        #[inline(always)]
        fn to_f64(self) -> f64 {
            self as f64
        }
    })*};
}
number!(f32, f64, i32, i64);

/// The non-zero values of one cell, each gene at most once, in no particular order.
#[derive(Default)]
pub struct Row {
    pub genes: Vec<u32>,
    pub values: Vec<f64>,
    /// Where each gene was last put, to find repeats in unsorted rows.
    places: Vec<u32>,
}

impl Row {
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (usize, f64)> {
        self.genes
            .iter()
            .zip(&self.values)
            .map(|(&gene, &value)| (gene as usize, value))
    }

    /// Keeps the entries that pass, with no branch to mispredict.
    #[inline(always)]
    fn retain(&mut self, passes: impl Fn(u32, f64) -> bool) {
        let (genes, mut kept) = (&mut self.genes[..], 0);
        let values = &mut self.values[..genes.len()];
        for entry in 0..genes.len() {
            let (gene, value) = (genes[entry], values[entry]);
            (genes[kept], values[kept]) = (gene, value);
            kept += usize::from(passes(gene, value));
        }
        self.truncate(kept);
    }

    /// Adds up the entries of one gene, which is what they mean in SciPy.
    fn merge_repeats(&mut self, n_columns: usize) {
        self.places.resize(self.places.len().max(n_columns), 0);
        let mut repeats = false;
        for (entry, &gene) in self.genes.iter().enumerate() {
            self.places[gene as usize] = entry as u32;
        }
        for (entry, &gene) in self.genes.iter().enumerate() {
            repeats |= self.places[gene as usize] != entry as u32;
        }
        if repeats {
            for (entry, &gene) in self.genes.iter().enumerate() {
                let value = std::mem::take(&mut self.values[entry]);
                self.values[self.places[gene as usize] as usize] += value;
            }
            self.drop_zeros();
        }
    }

    /// Keeps the genes marked in `wanted`.
    pub fn keep(&mut self, wanted: &[bool]) {
        self.retain(|gene, _| wanted[gene as usize]);
    }

    fn drop_zeros(&mut self) {
        self.retain(|_, value| value != 0.0);
    }

    fn truncate(&mut self, len: usize) {
        self.genes.truncate(len);
        self.values.truncate(len);
    }
}

/// Storage that rows can be read from.
pub trait Rows: Sync {
    /// Cells and columns.
    fn shape(&self) -> (usize, usize);
    fn read(&self, cell: usize, row: &mut Row) -> Result<()>;
}

pub struct Csr<'a, T, I> {
    offsets: &'a [i64],
    columns: &'a [I],
    values: &'a [T],
    n_columns: usize,
}

fn damaged() -> Error {
    Error::Input(
        "The sparse matrix is damaged: its indices do not fit its shape. Rebuild it.".into(),
    )
}

impl<'a, T, I> Csr<'a, T, I> {
    pub fn new(
        offsets: &'a [i64],
        columns: &'a [I],
        values: &'a [T],
        n_columns: usize,
    ) -> Result<Self> {
        let sound = offsets.first() == Some(&0)
            && offsets.is_sorted()
            && offsets.last() == Some(&(values.len() as i64))
            && columns.len() == values.len();
        if sound {
            Ok(Self {
                offsets,
                columns,
                values,
                n_columns,
            })
        } else {
            Err(damaged())
        }
    }
}

impl<T: Number, I: Copy + Sync + Into<i64>> Rows for Csr<'_, T, I> {
    fn shape(&self) -> (usize, usize) {
        (self.offsets.len() - 1, self.n_columns)
    }

    fn read(&self, cell: usize, row: &mut Row) -> Result<()> {
        let span = self.offsets[cell] as usize..self.offsets[cell + 1] as usize;
        copy_sparse(
            &self.columns[span.clone()],
            &self.values[span],
            self.n_columns,
            row,
        )?;
        // The next row arrives while this one is worked on.
        if let Some(&[start, end]) = self.offsets.get(cell + 1..cell + 3) {
            prefetch(&self.columns[start as usize..end as usize]);
            prefetch(&self.values[start as usize..end as usize]);
        }
        Ok(())
    }
}

#[with_simd(copy_sparse = arch())]
#[inline(always)]
fn copy_sparse_with<S: Simd, T: Number, I: Copy + Into<i64>>(
    _: S,
    columns: &[I],
    values: &[T],
    n_columns: usize,
    row: &mut Row,
) -> Result<()> {
    row.genes.resize(columns.len(), 0);
    row.values.resize(columns.len(), 0.0);
    for (gene, &column) in row.genes.iter_mut().zip(columns) {
        *gene = u32::try_from(column.into()).unwrap_or(UNUSED);
    }
    for (copy, value) in row.values.iter_mut().zip(values) {
        *copy = value.to_f64();
    }
    if count(&row.genes, |gene| gene >= n_columns as u32) > 0 {
        return Err(damaged());
    }
    let mut descents = 0u32;
    for (before, after) in row.genes.iter().zip(row.genes.get(1..).unwrap_or_default()) {
        descents += u32::from(before >= after);
    }
    if descents > 0 {
        row.merge_repeats(n_columns);
    }
    if count(&row.values, |value| value == 0.0) > 0 {
        row.drop_zeros();
    }
    Ok(())
}

/// Unlike `Iterator::any`, this has no early exit, and so becomes vector instructions.
#[inline(always)]
pub fn count<T: Copy>(values: &[T], holds: impl Fn(T) -> bool) -> u32 {
    let mut total = 0;
    for &value in values {
        total += u32::from(holds(value));
    }
    total
}

impl<T: Number> Rows for ArrayView2<'_, T> {
    fn shape(&self) -> (usize, usize) {
        self.dim()
    }

    fn read(&self, cell: usize, row: &mut Row) -> Result<()> {
        row.genes.resize(self.ncols(), 0);
        row.values.resize(self.ncols(), 0.0);
        let (genes, values) = (&mut row.genes[..], &mut row.values[..]);
        let (kept, _) = self.row(cell).iter().fold((0, 0), |(kept, gene), value| {
            genes[kept] = gene;
            values[kept] = value.to_f64();
            (kept + usize::from(value.to_f64() != 0.0), gene + 1)
        });
        row.truncate(kept);
        Ok(())
    }
}

/// Which gene each column of the data is.
#[derive(Clone, Copy)]
pub struct GeneMap<'a> {
    /// A gene or `UNUSED` for each column. Unused columns still count in a cell's total.
    pub genes: &'a [u32],
    /// Whether the columns of one gene are added, as counts are, rather than averaged.
    pub add_repeats: bool,
}

/// Cells as a method sees them: checked, normalised, and in the method's gene order.
pub struct Block<'a> {
    rows: &'a dyn Rows,
    target_total: Option<f64>,
    gene_map: Option<&'a [u32]>,
    /// If any gene has several columns: what to multiply each gene's sum by.
    shares: Option<Vec<f64>>,
    n_genes: usize,
}

impl<'a> Block<'a> {
    /// With `target_total`, each cell is scaled to it and then `log1p` is taken.
    pub fn new(
        rows: &'a dyn Rows,
        target_total: Option<f64>,
        gene_map: Option<GeneMap<'a>>,
        n_genes: usize,
    ) -> Result<Self> {
        let (n_cells, n_columns) = rows.shape();
        ensure!(
            n_cells.max(n_columns) < UNUSED as usize,
            "the block is too large"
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
        let shares = gene_map.and_then(|map| {
            let mut copies = vec![0.0; n_genes];
            map.genes
                .iter()
                .filter(|&&gene| gene != UNUSED)
                .for_each(|&gene| copies[gene as usize] += 1.0);
            let share = |&copies: &f64| if map.add_repeats { 1.0 } else { copies.recip() };
            copies
                .iter()
                .any(|&copies| copies > 1.0)
                .then(|| copies.iter().map(share).collect())
        });
        Ok(Self {
            rows,
            target_total,
            gene_map: gene_map.map(|map| map.genes),
            shares,
            n_genes,
        })
    }

    pub fn n_cells(&self) -> usize {
        self.rows.shape().0
    }

    pub fn n_genes(&self) -> usize {
        self.n_genes
    }

    pub fn read(&self, cell: usize, row: &mut Row) -> Result<()> {
        self.rows.read(cell, row)?;
        let total = checked_total(&row.values)?;
        if let Some(map) = self.gene_map {
            for column in &mut row.genes {
                *column = map[*column as usize];
            }
            if count(&row.genes, |gene| gene == UNUSED) > 0 {
                row.retain(|gene, _| gene != UNUSED);
            }
        }
        if let Some(shares) = &self.shares {
            row.merge_repeats(self.n_genes);
            row.values
                .iter_mut()
                .zip(&row.genes)
                .for_each(|(value, &gene)| *value *= shares[gene as usize]);
        }
        if let Some(target_total) = self.target_total {
            log_scale(&mut row.values, (target_total / total).min(f64::MAX));
        }
        Ok(())
    }

    /// Calls `visit` on every cell in parallel, with that cell's equal share of `out`.
    pub fn map_rows<T: Send, Scratch>(
        &self,
        out: &mut [T],
        control: &Control,
        scratch: impl Fn() -> Scratch + Sync,
        visit: impl Fn(&mut Scratch, &mut Row, &mut [T]) + Sync,
    ) -> Result<()> {
        let width = self.row_width(out.len())?;
        control.plan(self.n_cells());
        out.par_chunks_mut(ROWS_PER_TASK * width)
            .enumerate()
            .try_for_each_init(
                || (scratch(), Row::default()),
                |(scratch, row), (task, out)| {
                    for (cell, out) in (task * ROWS_PER_TASK..).zip(out.chunks_mut(width)) {
                        self.read(cell, row)?;
                        visit(scratch, row, out);
                    }
                    control.advance(out.len() / width)
                },
            )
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
