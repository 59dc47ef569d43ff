//! One set's matrix X, of cells x centred and scaled genes, and its leading singular vectors.
//!
//! With X = U S V', PLAGE and RESET want the first columns of U. They keep W = V / S, for which
//! X W = U, since that scores new cells too. The papers take an SVD of X. Here V and S come from an
//! eigenproblem instead, by whichever of three routes the shape of X makes cheapest:
//!
//! - `Genes` forms X'X, whose eigenvectors are V. It alone works when the cells come in blocks.
//! - `Cells` forms X X', whose eigenvectors are U, and takes W = X'U / S^2. It suits few samples.
//! - `Products` forms neither, and multiplies each vector by X and then by X'. It suits large sets.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, MatMut, Par};

use super::gram::{CELLS, Panel};
use crate::columns::Columns;
use crate::numeric::dense::product;
use crate::numeric::eigen::{EigenSolver, Operator};
use crate::numeric::packed::{self, Packed};
use crate::numeric::simd::{F64s, Simd, arch, with_simd};
use crate::numeric::sliced::{Sliced, Vector};
use crate::numeric::slices::Aligned;
use crate::{Control, Result};

/// One thread's space, kept from set to set.
#[derive(Default)]
pub(super) struct Scratch {
    solver: EigenSolver,
    panel: Panel,
    gram: Aligned,
    dense: Vec<f64>,
    /// For each run of cells: the set's values by cell, and by gene.
    runs: Vec<(Sliced, Sliced)>,
    by_gene: Vector,
    by_cell: Vector,
}

pub(super) enum Source<'a> {
    /// The finished sums of X'X, before centring and scaling.
    Sums(&'a mut [f64]),
    /// All the cells.
    Runs(&'a [Columns]),
}

pub struct SetMatrix<'a> {
    pub(super) source: Source<'a>,
    pub(super) scratch: &'a mut Scratch,
    pub(super) n_cells: usize,
    /// The gene of each column of X.
    pub(super) genes: Vec<usize>,
    /// For each column, and then zeros up to the size of the packed X'X.
    pub(super) centres: Vec<f64>,
    pub(super) scales: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    Genes,
    Cells,
    Products,
}

impl Route {
    /// `nonzero` is each gene's count of values, from the most to the fewest. The costs are in
    /// cycles, roughly.
    fn cheapest(n_cells: usize, nonzero: impl Iterator<Item = usize>, rank: usize) -> Self {
        let (mut genes, mut values, mut products) = (0.0, 0.0, 0.0);
        for count in nonzero {
            genes += 1.0;
            values += count as f64;
            products += count as f64 * genes;
        }
        let (cells, steps) = (n_cells as f64, 14.0 + 6.0 * rank as f64);
        let solving = |size: f64| steps.min(size) * size * size / 3.0;
        let by_genes = products / 2.0 + 6.0 * values + solving(genes);
        let by_cells = genes * cells * (cells / 8.0 + 4.0) + solving(cells);
        let by_products =
            (steps + 10.0) * (2.0 * values + 10.0 * genes * (cells / CELLS as f64).max(2.0));
        if by_products < by_genes.min(by_cells) {
            Self::Products
        } else if by_cells < by_genes && cells < genes {
            Self::Cells
        } else {
            Self::Genes
        }
    }
}

impl SetMatrix<'_> {
    /// Calls `solve` on X'X.
    pub fn with_gram<T>(
        self,
        control: &Control,
        solve: impl FnOnce(&mut EigenSolver, Packed) -> Result<T>,
    ) -> Result<T> {
        let (scratch, size) = (self.scratch, self.genes.len());
        let values = match self.source {
            Source::Sums(values) => values,
            Source::Runs(runs) => {
                scratch.gram.reset(packed::len(size));
                (scratch.panel).add(runs, &self.genes, &mut scratch.gram, control)?;
                &mut scratch.gram
            }
        };
        standardise(values, self.n_cells as f64, &self.centres, &self.scales);
        solve(&mut scratch.solver, Packed { values, size })
    }

    /// W, with up to `rank` columns.
    pub fn singular_weights(mut self, rank: usize, control: &Control) -> Result<Mat<f64>> {
        if let Source::Runs(runs) = self.source {
            let count = |&gene: &usize| runs.iter().map(|run| run.values(gene).len()).sum();
            let found = match Route::cheapest(self.n_cells, self.genes.iter().map(count), rank) {
                Route::Genes => None,
                Route::Cells => self.by_cells(runs, rank, control),
                Route::Products => self.by_products(runs, rank, control),
            };
            // Tied singular values are left to the genes' route, which has a rule for them.
            if let Some(weights) = found {
                return Ok(weights);
            }
        }
        self.with_gram(control, |solver, gram| {
            Ok(solver.leading(gram, rank, control)?.whitening())
        })
    }

    fn by_cells(&mut self, runs: &[Columns], rank: usize, control: &Control) -> Option<Mat<f64>> {
        /// Genes multiplied at a time, between looks at `control`.
        const GENES: usize = 256;
        let (size, scratch) = (self.n_cells, &mut *self.scratch);
        scratch.dense.resize(size * self.genes.len(), 0.0);
        for (at, mut column) in scratch.dense.chunks_exact_mut(size).enumerate() {
            let (centre, scale) = (self.centres[at], self.scales[at]);
            for run in runs {
                let cells = column.split_off_mut(..run.n_cells())?;
                if let Some(&next) = self.genes.get(at + 4) {
                    run.prefetch(next);
                }
                let values = run.values(self.genes[at]);
                if values.len() == cells.len() {
                    let pairs = cells.iter_mut().zip(values);
                    pairs.for_each(|(cell, value)| *cell = (value - centre) * scale);
                } else {
                    cells.fill(-centre * scale);
                    let entries = run.entries(self.genes[at]);
                    entries.for_each(|(cell, value)| cells[cell] = (value - centre) * scale);
                }
            }
        }
        let matrix =
            MatMut::from_column_major_slice_mut(&mut scratch.dense, size, self.genes.len());
        let (matrix, mut square) = (matrix.as_ref(), Mat::zeros(size, size));
        for first in (0..matrix.ncols()).step_by(GENES) {
            let part = matrix.subcols(first, GENES.min(matrix.ncols() - first));
            triangular::matmul(
                &mut square,
                BlockStructure::TriangularLower,
                Accum::Add,
                part,
                BlockStructure::Rectangular,
                part.transpose(),
                BlockStructure::Rectangular,
                1.0,
                Par::Seq,
            );
            control.check().ok()?;
        }
        scratch.gram.reset(packed::len(size));
        packed::pack_into(square.as_ref(), &mut scratch.gram);
        let gram = Packed {
            values: &scratch.gram,
            size,
        };
        let mut eigen = scratch.solver.iterate_on(gram, rank, control)?;
        for (vector, value) in eigen.vectors.col_iter_mut().zip(&eigen.values) {
            let inverse = value.recip();
            vector.iter_mut().for_each(|entry| *entry *= inverse);
        }
        Some(product(matrix.transpose(), eigen.vectors.as_ref()))
    }

    fn by_products(
        &mut self,
        runs: &[Columns],
        rank: usize,
        control: &Control,
    ) -> Option<Mat<f64>> {
        let (size, scratch) = (self.genes.len(), &mut *self.scratch);
        u16::try_from(size).ok()?;
        let (centres, scales) = (&self.centres[..size], &self.scales[..size]);
        let mut squares = Vec::from_iter(centres.iter().map(|c| -(self.n_cells as f64) * c * c));
        scratch.runs.resize_with(runs.len(), Default::default);
        for ((cells, genes), run) in scratch.runs.iter_mut().zip(runs) {
            let row = |&gene: &usize| (run.cells(gene), run.values(gene));
            let rows = Vec::from_iter(self.genes.iter().map(row));
            for (at, square) in squares.iter_mut().enumerate() {
                if let Some(&next) = self.genes.get(at + 2) {
                    run.prefetch(next);
                }
                *square += sum_of_squares(rows[at].1);
            }
            genes.fill(&rows);
            cells.fill_transposed(&rows, run.n_cells());
            control.check().ok()?;
        }

        // The centring is done on the side, so that only non-zero values are read.
        let multiply = &mut |vector: &[f64], out: &mut [f64]| {
            let (mut origin, mut total) = (0.0, 0.0);
            for at in 0..size {
                scratch.by_gene.0[at] = vector[at] * scales[at];
                origin += vector[at] * scales[at] * centres[at];
            }
            out.fill(0.0);
            for ((cells, genes), run) in scratch.runs.iter().zip(runs) {
                // This run's cells of X times the vector.
                let image = &mut scratch.by_cell.0[..run.n_cells()];
                image.fill(-origin);
                cells.add_product(&scratch.by_gene, image);
                total += image.iter().sum::<f64>();
                genes.add_product(&scratch.by_cell, out);
            }
            for at in 0..size {
                out[at] = (out[at] - total * centres[at]) * scales[at];
            }
        };
        let operator = Operator {
            size,
            trace: (squares
                .iter()
                .zip(scales)
                .map(|(sum, scale)| sum * scale * scale))
            .sum(),
            costly: true,
            multiply,
        };
        Some(scratch.solver.iterate(operator, rank, control)?.whitening())
    }
}

#[with_simd(sum_of_squares = arch())]
#[inline(always)]
fn sum_of_squares_with<S: Simd>(simd: S, values: &[f64]) -> f64 {
    let mut sum = F64s::splat(simd, 0.0);
    for chunk in values.chunks(F64s::<S>::LANES) {
        let chunk = F64s::load_padded(simd, chunk);
        sum = chunk.mul_add(chunk, sum);
    }
    sum.sum()
}

/// Turns the sums of products of the values into those of the centred and scaled values.
#[with_simd(standardise = arch())]
#[inline(always)]
fn standardise_with<S: Simd>(
    _: S,
    gram: &mut [f64],
    n_cells: f64,
    centres: &[f64],
    scales: &[f64],
) {
    for row in 0..centres.len() {
        for ((value, centre), scale) in gram[packed::row(row)].iter_mut().zip(centres).zip(scales) {
            *value = (*value - n_cells * (centres[row] * centre)) * (scales[row] * scale);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::iter::repeat_n;

    use super::*;

    #[test]
    fn the_shapes_of_the_contract_suite_take_each_route() {
        let route = |cells, genes, nonzero| Route::cheapest(cells, repeat_n(nonzero, genes), 10);
        assert_eq!(route(150, 30, 50), Route::Genes);
        assert_eq!(route(30, 200, 30), Route::Cells);
        assert_eq!(route(800, 900, 20), Route::Products);
    }
}
