//! Scores that follow from a weighted sum of the values: mean, z-score, PLAGE and ULM.

use super::sums::SetSums;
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
        let genes = block.n_genes() as f64;
        sums.score(
            block,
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
                    t_values(self, totals, [mean, spread, genes], out);
                }
            },
        )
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
