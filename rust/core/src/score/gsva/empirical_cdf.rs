//! Each gene's empirical CDF, which keeps every non-zero value.

use rayon::prelude::*;

use super::Cdf;
use crate::columns::Columns;
use crate::numeric::simd::Simd;
use crate::numeric::slices::split;
use crate::{Block, Control, Result, ensure};

/// The block's non-zero values, gene after gene, with the count of each gene's.
pub fn values_by_gene(block: &Block, control: &Control) -> Result<(Vec<usize>, Vec<f64>)> {
    let runs = Columns::of(block, 1024, &vec![true; block.n_genes()], control)?;
    let of_gene = |gene| runs.iter().map(move |columns| columns.values(gene));
    let counts = (0..block.n_genes())
        .map(|gene| of_gene(gene).map(<[f64]>::len).sum())
        .collect();
    Ok((
        counts,
        (0..block.n_genes())
            .flat_map(of_gene)
            .flatten()
            .copied()
            .collect(),
    ))
}

/// Merges what `values_by_gene` gave for each block, with each gene's values rising.
pub fn merge_sorted(
    blocks: &[(&[usize], &[f64])],
    control: &Control,
) -> Result<(Vec<usize>, Vec<f64>)> {
    let n_genes = blocks.first().map_or(0, |(counts, _)| counts.len());
    let sound = |(counts, values): &(&[usize], &[f64])| {
        counts.len() == n_genes && counts.iter().sum::<usize>() == values.len()
    };
    ensure!(blocks.iter().all(sound), "the counts do not fit the values");
    let (mut offsets, mut merged) = (vec![0], Vec::new());
    let mut unread: Vec<&[f64]> = blocks.iter().map(|&(_, values)| values).collect();
    for gene in 0..n_genes {
        for ((counts, _), unread) in blocks.iter().zip(&mut unread) {
            merged.extend(unread.split_off(..counts[gene]).unwrap_or_default());
        }
        offsets.push(merged.len());
    }
    split(
        &mut merged,
        offsets.windows(2).map(|span| span[1] - span[0]),
    )?
    .into_par_iter()
    .try_for_each(|values| {
        values.sort_unstable_by(f64::total_cmp);
        control.check()
    })?;
    Ok((offsets, merged))
}

/// The share of cells at or below a value.
pub struct EmpiricalCdf<'a> {
    offsets: &'a [usize],
    sorted: &'a [f64],
    n_cells: f64,
}

impl<'a> EmpiricalCdf<'a> {
    /// Gene `g`'s non-zero values, rising, are `sorted[offsets[g]..offsets[g + 1]]`.
    pub fn new(offsets: &'a [usize], sorted: &'a [f64], n_cells: f64) -> Result<Self> {
        ensure!(
            offsets.is_sorted() && offsets.last() == Some(&sorted.len()),
            "the offsets do not span the values"
        );
        Ok(Self {
            offsets,
            sorted,
            n_cells,
        })
    }
}

impl Cdf for EmpiricalCdf<'_> {
    type Scratch = ();

    fn n_genes(&self) -> usize {
        self.offsets.len() - 1
    }

    fn apply<S: Simd>(&self, _: S, genes: &[u32], values: &mut [f64], (): &mut ()) {
        for (&gene, value) in genes.iter().zip(values) {
            let sorted = &self.sorted[self.offsets[gene as usize]..self.offsets[gene as usize + 1]];
            let zeros = if *value >= 0.0 {
                self.n_cells - sorted.len() as f64
            } else {
                0.0
            };
            *value = (sorted.partition_point(|other| other <= value) as f64 + zeros) / self.n_cells;
        }
    }
}
