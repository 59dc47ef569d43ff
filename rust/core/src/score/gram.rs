//! Each set's Gram matrix X'X, which adds up over blocks of cells.

use std::cmp::Reverse;

use rayon::prelude::*;

use crate::columns::Columns;
use crate::numeric::eigen::EigenSolver;
use crate::numeric::packed::{self, Packed};
use crate::numeric::simd::{Simd, arch, with_simd};
use crate::numeric::slices::{Aligned, LINE, PerThread, split};
use crate::numeric::strip::Strip;
use crate::{Block, Control, Result, Sets, ensure};

/// Genes made dense at a time, and cells, so that the panel stays in the second-level cache.
const PANEL: usize = 32;
const CELLS: usize = 1536;

/// The Gram matrices of some sets, packed end to end.
///
/// In each, genes run from the one with most non-zero cells to the one with fewest. A pair then
/// costs the non-zeros of its sparser gene, an eighth of a vector instruction each.
pub struct Grams<'a> {
    sets: &'a Sets,
    detected: &'a [f64],
}

/// Where a fit finds each set's X'X.
pub enum Sums<'a> {
    /// As `Grams::add` left them.
    Stored(&'a mut [f64]),
    /// All the cells are in this block, so each set's is made when needed, and stays in the cache.
    Of(&'a Block<'a>),
}

/// What turns X'X into that of the centred and scaled columns.
pub struct Standardisation<'a> {
    pub n_cells: f64,
    pub centres: &'a [f64],
    pub scales: &'a [f64],
}

/// One set's standardised Gram matrix.
pub struct SetGram<'a> {
    pub matrix: Packed<'a>,
    pub genes: &'a [u32],
    /// The row of each of `genes`.
    pub rows: &'a [usize],
}

impl<'a> Grams<'a> {
    /// `detected` is each gene's count of non-zero cells, in all blocks.
    pub fn new(sets: &'a Sets, detected: &'a [f64]) -> Result<Self> {
        ensure!(
            detected.len() == sets.n_genes(),
            "there must be a count for each gene"
        );
        Ok(Self { sets, detected })
    }

    pub fn sets(&self) -> &Sets {
        self.sets
    }

    /// The places in the set of the genes of each row.
    fn order(&self, genes: &[u32]) -> Vec<usize> {
        let mut order = Vec::from_iter(0..genes.len());
        order.sort_by_cached_key(|&place| Reverse(self.detected[genes[place] as usize] as u64));
        order
    }

    fn each<'v>(&self, values: &'v mut [f64]) -> Result<Vec<&'v mut [f64]>> {
        split(
            values,
            self.sets.iter().map(|genes| packed::len(genes.len())),
        )
    }

    fn runs(&self, block: &Block, control: &Control) -> Result<Vec<Columns>> {
        ensure!(
            block.n_genes() == self.sets.n_genes(),
            "the sets are of other genes than the block"
        );
        Columns::of(block, CELLS, &self.sets.used_genes(), control)
    }

    pub fn add(&self, block: &Block, values: &mut [f64], control: &Control) -> Result<()> {
        let runs = self.runs(block, control)?;
        let panels = PerThread::<Panel>::new();
        control.plan(values.len());
        self.each(values)?
            .into_par_iter()
            .with_max_len(1)
            .enumerate()
            .try_for_each(|(set, gram)| {
                let genes = self.sets.genes(set);
                panels
                    .mine()
                    .add(&runs, genes, &self.order(genes), gram, control)?;
                control.advance(gram.len())
            })
    }

    /// Standardises each set's sums in place, and calls `fit` on them with its item of `outputs`.
    pub fn fit<Output: Send>(
        &self,
        sums: Sums,
        columns: &Standardisation,
        outputs: Vec<Output>,
        control: &Control,
        fit: impl Fn(&mut EigenSolver, SetGram, Output) -> Result<()> + Sync,
    ) -> Result<()> {
        let n_genes = self.sets.n_genes();
        ensure!(
            columns.centres.len() == n_genes && columns.scales.len() == n_genes,
            "there must be a centre and a scale for each gene"
        );
        let (runs, stored): (_, Vec<_>) = match sums {
            Sums::Stored(values) => (
                Vec::new(),
                self.each(values)?.into_iter().map(Some).collect(),
            ),
            Sums::Of(block) => (
                self.runs(block, control)?,
                self.sets.iter().map(|_| None).collect(),
            ),
        };
        control.plan(self.sets.iter().map(|genes| packed::len(genes.len())).sum());
        let scratch = PerThread::<(EigenSolver, Panel, Aligned)>::new();
        stored
            .into_par_iter()
            .zip(outputs)
            .with_max_len(1)
            .enumerate()
            .try_for_each(|(set, (stored, output))| {
                let (solver, panel, made) = &mut *scratch.mine();
                let genes = self.sets.genes(set);
                let order = self.order(genes);
                let values = match stored {
                    Some(values) => values,
                    None => {
                        made.reset(packed::len(genes.len()));
                        panel.add(&runs, genes, &order, made, control)?;
                        made
                    }
                };
                let mut rows = vec![0; genes.len()];
                let mut centres = vec![0.0; packed::padded(genes.len())];
                let mut scales = centres.clone();
                for (row, place) in order.into_iter().enumerate() {
                    rows[place] = row;
                    centres[row] = columns.centres[genes[place] as usize];
                    scales[row] = columns.scales[genes[place] as usize];
                }
                standardise(values, columns.n_cells, &centres, &scales);
                fit(
                    solver,
                    SetGram {
                        matrix: Packed {
                            values,
                            size: genes.len(),
                        },
                        genes,
                        rows: &rows,
                    },
                    output,
                )?;
                control.advance(values.len())
            })
    }
}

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

/// Space for `PANEL` genes made dense.
#[derive(Default)]
struct Panel(Aligned);

impl Panel {
    /// Adds the products of `genes`, taken in `order`, to `gram`.
    fn add(
        &mut self,
        runs: &[Columns],
        genes: &[u32],
        order: &[usize],
        gram: &mut [f64],
        control: &Control,
    ) -> Result<()> {
        let genes: Vec<usize> = order.iter().map(|&place| genes[place] as usize).collect();
        runs.iter().try_for_each(|columns| {
            if self.0.len() < columns.n_cells() * PANEL {
                self.0.reset(columns.n_cells() * PANEL);
            }
            add_products(columns, &genes, &mut self.0, gram, control)
        })
    }
}

/// `panel` is all zeros before and after.
#[with_simd(add_products = arch())]
#[inline(always)]
fn add_products_with<S: Simd>(
    simd: S,
    columns: &Columns,
    genes: &[usize],
    panel: &mut [f64],
    gram: &mut [f64],
    control: &Control,
) -> Result<()> {
    let panel = &mut panel.as_chunks_mut::<PANEL>().0[..columns.n_cells()];
    for first in (0..genes.len()).step_by(PANEL) {
        let dense_genes = &genes[first..genes.len().min(first + PANEL)];
        for (lane, &gene) in dense_genes.iter().enumerate() {
            if let (0, Some(&next)) = (first, genes.get(lane + 2)) {
                columns.prefetch(next);
            }
            for (cell, value) in columns.entries(gene) {
                panel[cell][lane % PANEL] = value;
            }
        }
        for (row, &gene) in genes.iter().enumerate().skip(first) {
            if let (0, Some(&next)) = (first, genes.get(row + PANEL)) {
                columns.prefetch(next);
            }
            let sums = &mut gram[packed::row(row)][first..];
            match sums.len() / LINE {
                1 => add_row::<S, 8>(simd, columns, gene, panel, sums),
                2 => add_row::<S, 16>(simd, columns, gene, panel, sums),
                3 => add_row::<S, 24>(simd, columns, gene, panel, sums),
                _ => add_row::<S, PANEL>(simd, columns, gene, panel, sums),
            }
        }
        for (lane, &gene) in dense_genes.iter().enumerate() {
            for (cell, _) in columns.entries(gene) {
                panel[cell][lane % PANEL] = 0.0;
            }
        }
        control.check()?;
    }
    Ok(())
}

#[inline(always)]
fn add_row<S: Simd, const WIDTH: usize>(
    simd: S,
    columns: &Columns,
    gene: usize,
    panel: &[[f64; PANEL]],
    sums: &mut [f64],
) {
    let mut products = Strip::<S, WIDTH>::splat(simd, 0.0);
    for (cell, value) in columns.entries(gene) {
        products.add_scaled(value, &panel[cell]);
    }
    products.add_scaled_to(1.0, sums);
}
