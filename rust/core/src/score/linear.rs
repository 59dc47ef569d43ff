//! Scores that follow from a weighted sum of a cell's values x over a set, with weights w.
//!
//! - `Linear` is that sum, shifted and scaled: the mean, the z-score, PLAGE and PAGODA.
//! - `Controlled` takes away the expected sum of control genes: the module score.
//! - `Signature` first standardises x over all of the cell's genes: VISION.
//! - `Regression` is the t-value of the slope of x on w over all genes: ULM.
//!
//! The last two need only the cell's mean and spread besides the sum, so no regression is run.

use super::sums::SetSums;
use crate::blocks::Needed;
use crate::numeric::simd::{F64s, Simd, arch, with_simd};
use crate::{Block, Control, Result, ensure};

/// A set's score is `(the sum of weight * gene_scale * value + offset) * factor`.
pub struct Linear<'a> {
    pub gene_scales: &'a [f64],
    pub offsets: &'a [f64],
    pub factors: &'a [f64],
}

impl Linear<'_> {
    pub fn score(
        &self,
        sums: &SetSums,
        block: &Block,
        out: &mut [f32],
        control: &Control,
    ) -> Result<()> {
        ensure!(
            self.gene_scales.len() == block.n_genes(),
            "there must be a scale for each gene"
        );
        ensure!(
            self.offsets.len() == sums.n_sets() && self.factors.len() == sums.n_sets(),
            "there must be an offset and a factor for each set"
        );
        sums.score(
            block,
            sums.members(),
            out,
            control,
            |(), row, terms, totals| {
                totals.as_flattened_mut().copy_from_slice(self.offsets);
                terms.extend(
                    row.iter()
                        .map(|(gene, value)| [value * self.gene_scales[gene]]),
                );
            },
            |(), totals, out| scale(totals, self.factors, out),
        )
    }
}

#[with_simd(scale = arch())]
#[inline(always)]
pub(super) fn scale_with<S: Simd>(_: S, totals: &[[f64; 1]], factors: &[f64], out: &mut [f32]) {
    for ((out, [total]), factor) in out.iter_mut().zip(totals).zip(factors) {
        *out = (total * factor) as f32;
    }
}

/// Sets whose controls are summed side by side.
const ABREAST: usize = 32;

/// A weighted sum over a set, less a weighted sum of the totals of bins of genes.
pub struct Controlled<'a> {
    /// Each gene's bin.
    pub bins: &'a [u32],
    /// Sets x bins.
    pub bin_weights: &'a [f64],
}

impl Controlled<'_> {
    pub fn score(
        &self,
        sums: &SetSums,
        block: &Block,
        out: &mut [f32],
        control: &Control,
    ) -> Result<()> {
        let n_sets = sums.n_sets();
        let n_bins = self.bin_weights.len() / n_sets.max(1);
        ensure!(
            n_bins > 0
                && self.bin_weights.len() == n_sets * n_bins
                && self.bins.len() == block.n_genes()
                && self.bins.iter().all(|&bin| (bin as usize) < n_bins),
            "there must be a bin for each gene"
        );
        // Every cell reads all of these, so they are as narrow as the scores, to stay in the cache.
        let mut weights = vec![[0f32; ABREAST]; n_sets.div_ceil(ABREAST) * n_bins];
        for (set, row) in self.bin_weights.chunks_exact(n_bins).enumerate() {
            for (line, &weight) in weights[set / ABREAST * n_bins..].iter_mut().zip(row) {
                line[set % ABREAST] = weight as f32;
            }
        }
        let ones = vec![1.0; n_sets];
        sums.score(
            block,
            Needed::ALL,
            out,
            control,
            |bin_totals: &mut Vec<f64>, row, terms, totals| {
                terms.extend_from_slice(row.values.as_chunks().0);
                bin_totals.clear();
                bin_totals.resize(n_bins, 0.0);
                for (gene, value) in row.iter() {
                    bin_totals[self.bins[gene] as usize] += value;
                }
                start_at_controls(&weights, bin_totals, totals.as_flattened_mut());
            },
            |(), totals, out| scale(totals, &ones, out),
        )
    }
}

/// Starts each set's total at minus the mean of its controls.
#[with_simd(start_at_controls = arch())]
#[inline(always)]
fn start_at_controls_with<S: Simd>(
    _: S,
    weights: &[[f32; ABREAST]],
    bin_totals: &[f64],
    totals: &mut [f64],
) {
    for (totals, lines) in (totals.chunks_mut(ABREAST)).zip(weights.chunks(bin_totals.len())) {
        let mut sums = [0f32; ABREAST];
        for (line, &bin_total) in lines.iter().zip(bin_totals) {
            for (sum, &weight) in sums.iter_mut().zip(line) {
                *sum -= weight * bin_total as f32;
            }
        }
        (totals.iter_mut().zip(sums)).for_each(|(total, sum)| *total = sum.into());
    }
}

/// A weighted sum of values that are standardised within their cell, times a factor.
pub struct Signature<'a> {
    /// Each set's sum of weights.
    pub weight_totals: &'a [f64],
    pub factors: &'a [f64],
}

impl Signature<'_> {
    pub fn score(
        &self,
        sums: &SetSums,
        block: &Block,
        out: &mut [f32],
        control: &Control,
    ) -> Result<()> {
        score_with_spread(sums, block, out, control, |totals, cell, out| {
            standardised(self, totals, cell, out)
        })
    }
}

#[with_simd(standardised = arch())]
#[inline(always)]
fn standardised_with<S: Simd>(
    _: S,
    model: &Signature<'_>,
    totals: &[[f64; 1]],
    cell: [f64; 3],
    out: &mut [f32],
) {
    let [mean, spread, genes] = cell;
    let inverse_sd = (genes - 1.0).sqrt() / spread.sqrt();
    let sets = totals.iter().zip(model.weight_totals).zip(model.factors);
    for (out, (([total], weight), factor)) in out.iter_mut().zip(sets) {
        *out = ((total - mean * weight) * factor * inverse_sd) as f32;
    }
}

/// Gives `finish` the sums over the sets, and the cell's mean, sum of squares about it, and number
/// of genes. A cell whose genes are all equal scores 0.
fn score_with_spread(
    sums: &SetSums,
    block: &Block,
    out: &mut [f32],
    control: &Control,
    finish: impl Fn(&[[f64; 1]], [f64; 3], &mut [f32]) + Sync,
) -> Result<()> {
    let genes = block.n_genes() as f64;
    sums.score(
        block,
        Needed::ALL,
        out,
        control,
        |(), row, terms, totals| {
            totals.fill([0.0]);
            terms.extend_from_slice(row.values.as_chunks().0);
            mean_and_spread(&row.values, genes)
        },
        |[mean, spread], totals, out| {
            if spread <= 1e-24 * genes * mean * mean {
                out.fill(0.0);
            } else {
                finish(totals, [mean, spread, genes], out);
            }
        },
    )
}

/// The t-value of a regression of each cell's values on each set's weights, 0 outside the set.
pub struct Regression<'a> {
    /// Each set's sum of weights.
    pub weight_totals: &'a [f64],
    /// One over the length of each set's centred weights.
    pub factors: &'a [f64],
}

impl Regression<'_> {
    pub fn score(
        &self,
        sums: &SetSums,
        block: &Block,
        out: &mut [f32],
        control: &Control,
    ) -> Result<()> {
        score_with_spread(sums, block, out, control, |totals, cell, out| {
            t_values(self, totals, cell, out)
        })
    }
}

/// The mean of these values and enough zeros to make `genes`, and their sum of squares about it.
#[with_simd(mean_and_spread = arch())]
#[inline(always)]
fn mean_and_spread_with<S: Simd>(simd: S, values: &[f64], genes: f64) -> [f64; 2] {
    let mean = F64s::total(simd, values) / genes;
    let (chunks, mut squares) = (
        values.chunks_exact(F64s::<S>::LANES),
        F64s::splat(simd, 0.0),
    );
    let rest: f64 = chunks
        .remainder()
        .iter()
        .map(|value| (value - mean).powi(2))
        .sum();
    for chunk in chunks {
        let centred = F64s::load(simd, chunk) - mean;
        squares = centred.mul_add(centred, squares);
    }
    [
        mean,
        squares.sum() + rest + (genes - values.len() as f64) * mean * mean,
    ]
}

#[with_simd(t_values = arch())]
#[inline(always)]
fn t_values_with<S: Simd>(
    _: S,
    model: &Regression<'_>,
    totals: &[[f64; 1]],
    cell: [f64; 3],
    out: &mut [f32],
) {
    let [mean, spread, genes] = cell;
    let sets = totals.iter().zip(model.weight_totals).zip(model.factors);
    for (out, (([total], weight), factor)) in out.iter_mut().zip(sets) {
        let explained = (total - mean * weight) * factor;
        // The floor keeps a perfect fit finite.
        let residual = (spread - explained * explained).max(1e-15 * spread);
        *out = (explained * ((genes - 2.0) / residual).sqrt()) as f32;
    }
}
