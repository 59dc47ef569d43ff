//! The sum over set members that most scorers share. A cell costs only its non-zero genes.

use crate::numeric::simd::{Simd, arch, with_simd};
use crate::rows::Row;
use crate::{Block, Result, Sets, ensure};

/// Sets, ready to be summed over, with an optional weight for each member.
pub struct SetSums {
    sets_of_genes: Sets,
    weights: Option<Vec<f64>>,
    /// Which genes are in any set, if most are not.
    few_used: Option<Vec<bool>>,
}

impl SetSums {
    pub fn new(sets: &Sets, weights: Option<&[f64]>) -> Result<Self> {
        sets.check_weights(weights)?;
        let sets_of_genes = sets.transposed();
        let weights = weights.map(|weights| sets.transpose_values(&sets_of_genes, weights));
        let used = sets.used_genes();
        let few = 2 * used.iter().filter(|&&used| used).count() < used.len();
        Ok(Self {
            sets_of_genes,
            weights,
            few_used: few.then_some(used),
        })
    }

    pub fn n_sets(&self) -> usize {
        self.sets_of_genes.n_genes()
    }

    /// Refuses a block of other genes, or an output that is not cells x sets.
    pub fn check(&self, block: &Block, n_scores: usize) -> Result<()> {
        ensure!(
            block.n_genes() == self.sets_of_genes.len(),
            "the sets are of other genes than the block"
        );
        ensure!(
            n_scores == block.n_cells() * self.n_sets(),
            "the output is not cells x sets"
        );
        Ok(())
    }

    /// Drops the genes that are in no set, where passing over them would be the larger cost.
    pub fn prune(&self, row: &mut Row) {
        if let Some(used) = &self.few_used {
            row.keep(used);
        }
    }

    /// Adds each gene's `N` terms to the totals of its sets.
    pub fn add<const N: usize>(
        &self,
        terms: impl Iterator<Item = (usize, [f64; N])>,
        totals: &mut [[f64; N]],
    ) {
        add(self, terms, totals);
    }
}

#[with_simd(add = arch())]
#[inline(always)]
fn add_with<S: Simd, Terms: Iterator<Item = (usize, [f64; N])>, const N: usize>(
    _: S,
    sums: &SetSums,
    terms: Terms,
    totals: &mut [[f64; N]],
) {
    let mut add = |set: u32, terms: [f64; N]| {
        let total = &mut totals[set as usize];
        *total = std::array::from_fn(|term| total[term] + terms[term]);
    };
    match &sums.weights {
        None => {
            for (gene, terms) in terms {
                for &set in sums.sets_of_genes.genes(gene) {
                    add(set, terms);
                }
            }
        }
        Some(weights) => {
            for (gene, terms) in terms {
                let weights = &weights[sums.sets_of_genes.span(gene)];
                for (&set, &weight) in sums.sets_of_genes.genes(gene).iter().zip(weights) {
                    add(set, terms.map(|term| term * weight));
                }
            }
        }
    }
}
