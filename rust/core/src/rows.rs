//! Borrowed CSR or dense storage, read as the non-zero values of one cell at a time.

use ndarray::ArrayView2;

use crate::numeric::simd::{Simd, arch, prefetch, with_simd};
use crate::numeric::slices::count;
use crate::{Error, Result};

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
    pub(crate) fn retain(&mut self, passes: impl Fn(u32, f64) -> bool) {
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
    pub(crate) fn merge_repeats(&mut self, n_columns: usize) {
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
        *gene = u32::try_from(column.into()).unwrap_or(u32::MAX);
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
