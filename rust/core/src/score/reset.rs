//! RESET (Frost 2024): how well a set's genes reconstruct each cell's place in a target space.
//!
//! X is the set's standardised columns, Q an orthonormal basis of rank k for them, and P the target,
//! such as the cells' principal components. The error is E = P - Q Q'P. Cell i scores
//! log2(|P_i| / |E_i|), and the set as a whole log2(|P| / |E|).
//!
//! The paper computes Q, which has a row for each cell. Here it is never formed: each basis is found
//! as the W for which Q = X W. The reconstruction is then X (W W'X'P), so the model is one row of
//! coefficients a member, and a constant row for the centring. It scores any block of cells.

use faer::{Mat, MatMut, MatRef};
use rayon::prelude::*;

use super::gram::{Grams, Set, Standardisation, Sums};
use crate::columns::Columns;
use crate::numeric::dense::{product, set_product};
use crate::numeric::packed::Packed;
use crate::numeric::pivoted_qr::pivoted_qr;
use crate::numeric::products::{STRIP, Wide};
use crate::numeric::random::stream;
use crate::numeric::range_finder::Sketch;
use crate::numeric::simd::{F32s, F64s, Simd, arch, with_simd};
use crate::numeric::slices::{Aligned, add_into, split};
use crate::numeric::strip::Strip;
use crate::{Block, Control, Result, Sets, ensure};

/// |E| is at least this share of |P|.
pub const ERROR_FLOOR: f64 = 1e-6;
/// Cells scored at a time, so that their errors stay in the first-level cache.
const CELLS: usize = 256;
/// Sets whose scores are written together: a cache line of the output.
const SETS: usize = 16;

#[derive(Clone, Copy)]
pub enum Basis {
    Svd,
    Qr,
    /// Sets of up to `threshold` genes take the QR basis.
    Randomized {
        sketch: Sketch,
        threshold: usize,
        seed: u64,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Norm {
    L1,
    L2,
}

impl Basis {
    /// W, with a row for each of the set's genes.
    fn weights(self, set: Set, rank: usize, control: &Control) -> Result<Mat<f64>> {
        let size = set.genes.len();
        let by_column = match self {
            Self::Svd => set.matrix.singular_weights(rank, control)?,
            Self::Randomized {
                sketch,
                threshold,
                seed,
            } if size > threshold => {
                let columns = set.columns.to_vec();
                let solve = move |gram: Packed| {
                    let by_name = Mat::from_fn(size, size, |first, second| {
                        gram.get(columns[first], columns[second])
                    });
                    sketch.of_gram(by_name.as_ref(), rank, &mut stream(seed, &[size as u64]))
                };
                return (set.matrix).with_gram(control, |_, gram| gram.abandonably(control, solve));
            }
            _ => {
                let columns = set.columns.to_vec();
                let solve = move |gram: Packed| Ok(pivoted_qr(gram, rank, &columns));
                (set.matrix).with_gram(control, |_, gram| gram.abandonably(control, solve))?
            }
        };
        Ok(Mat::from_fn(size, by_column.ncols(), |place, vector| {
            by_column[(set.columns[place], vector)]
        }))
    }
}

pub struct Fit<'a> {
    pub basis: Basis,
    pub rank: usize,
    pub columns: Standardisation<'a>,
    /// Genes x dimensions: the product of the centred, unscaled columns with the target.
    pub cross: MatRef<'a, f64>,
}

impl Fit<'_> {
    /// Fills in, for each set, a row for each member and then the constant row, each padded as in `Wide`.
    pub fn coefficients(
        &self,
        grams: &Grams,
        sums: Sums,
        coefficients: &mut [f64],
        control: &Control,
    ) -> Result<()> {
        ensure!(
            self.cross.nrows() == grams.sets().n_genes(),
            "the cross product must have a row a gene"
        );
        let (width, stride) = (self.cross.ncols(), Wide::stride_for(self.cross.ncols()));
        let outputs = split(
            coefficients,
            grams.sets().iter().map(|genes| (genes.len() + 1) * stride),
        )?;
        grams.fit(sums, &self.columns, outputs, control, |set, out| {
            let (genes, size) = (set.genes, set.genes.len());
            let mut weights = self.basis.weights(set, self.rank, control)?;
            for column in weights.col_iter_mut() {
                for (weight, &gene) in column.iter_mut().zip(genes) {
                    *weight *= self.columns.scales[gene as usize];
                }
            }
            // A column for each member. Its rows of X'P stand there until its slopes do.
            let (mut slopes, mut constant) =
                MatMut::from_column_major_slice_mut(out, stride, size + 1)
                    .subrows_mut(0, width)
                    .split_at_col_mut(size);
            for (column, &gene) in slopes.as_mut().col_iter_mut().zip(genes) {
                let pairs = column.iter_mut().zip(self.cross.row(gene as usize).iter());
                pairs.for_each(|(slope, &product)| *slope = product);
            }
            let loadings = product(slopes.as_ref(), weights.as_ref());
            set_product(slopes.as_mut(), loadings.as_ref(), weights.transpose());
            let shifts = Mat::from_fn(size, 1, |place, _| {
                -self.columns.centres[genes[place] as usize]
            });
            set_product(constant.as_mut(), slopes.as_ref(), shifts.as_ref());
            Ok(())
        })
    }
}

pub struct Model<'a> {
    pub sets: &'a Sets,
    pub coefficients: &'a [f64],
    /// What each set's scores are multiplied by.
    pub factors: &'a [f64],
    pub norm: Norm,
}

impl Model<'_> {
    /// Scores the cells. Returns, for the overall scores, each set's row of the sums over cells of
    /// E^2 (`L2`) or |E| (`L1`), padded as in `Wide`.
    pub fn score(
        &self,
        block: &Block,
        target: &Wide,
        out: &mut [f32],
        control: &Control,
    ) -> Result<Vec<f64>> {
        let (n_sets, stride) = (self.sets.len(), target.stride());
        ensure!(
            block.n_genes() == self.sets.n_genes(),
            "the sets are of other genes than the block"
        );
        ensure!(
            block.row_width(out.len())? == n_sets && self.factors.len() == n_sets,
            "the output is not cells x sets"
        );
        ensure!(
            target.view().nrows() == block.n_cells(),
            "the target must have a row a cell"
        );
        ensure!(
            self.coefficients.len() == (self.sets.members().len() + n_sets) * stride,
            "the model does not fit the target"
        );

        let used = self.sets.used_genes();
        let tasks = block.n_cells().div_ceil(CELLS).next_multiple_of(2).max(1);
        let cells = block.n_cells().div_ceil(tasks).max(1);
        control.plan(out.len());
        let parts: Result<Vec<Vec<f64>>> =
            (out.par_chunks_mut(cells * n_sets).zip(block.spans(cells)))
                .map_init(Columns::default, |columns, (out, span)| {
                    columns.fill(block, span.clone(), &used, control)?;
                    let target = &target.values()[span.start * stride..span.end * stride];
                    score_cells(self, columns, target, out, control)
                })
                .collect();
        let mut totals = vec![0.0; n_sets * stride];
        parts?.iter().for_each(|part| add_into(&mut totals, part));
        Ok(totals)
    }
}

#[with_simd(score_cells = arch())]
#[inline(always)]
fn score_cells_with<S: Simd>(
    simd: S,
    model: &Model<'_>,
    columns: &Columns,
    target: &[f64],
    out: &mut [f32],
    control: &Control,
) -> Result<Vec<f64>> {
    let (n_cells, n_sets) = (columns.n_cells(), model.sets.len());
    let stride = target.len() / n_cells;
    let mut totals = vec![0.0; n_sets * stride];
    let mut errors = Aligned::zeros(n_cells * STRIP);
    let errors = errors.as_chunks_mut::<STRIP>().0;
    let (mut target_norms, mut error_norms) = (vec![0.0; n_cells], vec![0.0; n_cells]);
    for first in (0..stride).step_by(STRIP) {
        for (cell, error) in errors.iter_mut().enumerate() {
            error.copy_from_slice(&target[cell * stride + first..][..STRIP]);
        }
        add_norms(
            simd,
            model.norm,
            errors,
            &mut target_norms,
            &mut [0.0; STRIP],
        );
    }
    // L2 norms stay squared until their logarithm is halved.
    let power = if model.norm == Norm::L2 { 2 } else { 1 };
    let floor = ERROR_FLOOR.powi(power);
    let mut scores = vec![[0f32; CELLS]; SETS];

    for first_set in (0..n_sets).step_by(SETS) {
        let sets = first_set..n_sets.min(first_set + SETS);
        for (set, scores) in sets.clone().zip(&mut scores) {
            let genes = model.sets.genes(set);
            let rows = &model.coefficients[(model.sets.span(set).start + set) * stride..];
            error_norms.fill(0.0);
            for first in (0..stride).step_by(STRIP) {
                let constant = &rows[genes.len() * stride + first..][..STRIP];
                for (error, target) in errors.iter_mut().zip(target.chunks_exact(stride)) {
                    let mut start = Strip::<S, STRIP>::load(simd, &target[first..]);
                    start.add_scaled(-1.0, constant);
                    start.store(error);
                }
                for (place, &gene) in genes.iter().enumerate() {
                    if let Some(&next) = genes.get(place + 3) {
                        columns.prefetch(next as usize);
                    }
                    let slopes = Strip::<S, STRIP>::load(simd, &rows[place * stride + first..]);
                    for (cell, value) in columns.entries(gene as usize) {
                        slopes.add_scaled_to(-value, &mut errors[cell]);
                    }
                }
                add_norms(
                    simd,
                    model.norm,
                    errors,
                    &mut error_norms,
                    &mut totals[set * stride + first..],
                );
            }
            for ((ratio, &target), &error) in scores.iter_mut().zip(&target_norms).zip(&error_norms)
            {
                *ratio = if target > 0.0 {
                    (error / target).clamp(floor, 1e30) as f32
                } else {
                    1.0
                };
            }
            let factor = (model.factors[set] * std::f64::consts::LOG2_E / f64::from(power)) as f32;
            for chunk in scores[..n_cells].chunks_mut(F32s::<S>::LANES) {
                (F32s::splat(simd, 0.0) - F32s::load_padded(simd, chunk).ln() * factor)
                    .store_clipped(chunk);
            }
            control.check()?;
        }
        for (cell, out) in out.chunks_exact_mut(n_sets).enumerate() {
            for (out, scores) in out[sets.clone()].iter_mut().zip(&scores) {
                *out = scores[cell];
            }
        }
        control.advance(sets.len() * n_cells)?;
    }
    Ok(totals)
}

/// Adds the squares or sizes of `rows` along each row to `by_cell`, and down each column to `by_column`.
#[inline(always)]
fn add_norms<S: Simd>(
    simd: S,
    norm: Norm,
    rows: &[[f64; STRIP]],
    by_cell: &mut [f64],
    by_column: &mut [f64],
) {
    let lanes = F64s::<S>::LANES;
    let mut columns = [F64s::splat(simd, 0.0); STRIP];
    for (row, total) in rows.iter().zip(by_cell) {
        let mut along = F64s::splat(simd, 0.0);
        for (column, values) in columns.iter_mut().zip(row.chunks_exact(lanes)) {
            let values = F64s::load(simd, values);
            let sizes = if norm == Norm::L2 {
                values * values
            } else {
                values.abs()
            };
            *column += sizes;
            along += sizes;
        }
        *total += along.sum();
    }
    for (column, out) in columns
        .iter()
        .zip(by_column[..STRIP].chunks_exact_mut(lanes))
    {
        column.store(out);
    }
}
