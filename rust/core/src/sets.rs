//! Set membership, from sets to genes and from genes to sets.

use std::ops::Range;

use crate::{Result, ensure};

/// Lists of indices, stored end to end: the genes of each set or, transposed, the sets of each gene.
#[derive(Clone, Debug)]
pub struct Sets {
    offsets: Vec<usize>,
    members: Vec<u32>,
    n_genes: usize,
}

impl Sets {
    /// Set `i` holds `members[offsets[i]..offsets[i + 1]]`, each below `n_genes`.
    pub fn new(offsets: Vec<usize>, members: Vec<u32>, n_genes: usize) -> Result<Self> {
        ensure!(
            offsets.first() == Some(&0)
                && offsets.last() == Some(&members.len())
                && offsets.is_sorted(),
            "the set offsets do not span the members"
        );
        ensure!(
            members
                .iter()
                .max()
                .is_none_or(|&gene| (gene as usize) < n_genes),
            "a set member is not one of the {n_genes} genes"
        );
        Ok(Self {
            offsets,
            members,
            n_genes,
        })
    }

    /// Sets that list `sizes` of the `codes` each, in turn. A code stands for the gene
    /// `places[code]`, or for none if that is negative. Each set's genes come out once, and rising.
    pub fn gathered(sizes: &[usize], mut codes: &[i32], places: &[i32]) -> Result<Self> {
        ensure!(
            sizes.iter().sum::<usize>() == codes.len(),
            "there must be a set for each gene"
        );
        // A bit for each gene, and one for each word of those, sort a set with no comparisons.
        let n_genes = places.iter().max().map_or(0, |&last| (last + 1) as usize);
        let mut marks = vec![0u64; n_genes.div_ceil(64)];
        let mut marked_words = vec![0u64; marks.len().div_ceil(64)];
        let (mut offsets, mut members) = (vec![0], Vec::with_capacity(codes.len()));
        for &size in sizes {
            for &code in codes.split_off(..size).unwrap_or_default() {
                if let Some(&gene @ 0..) = places.get(code as usize) {
                    let word = gene as usize / 64;
                    marks[word] |= 1 << (gene % 64);
                    marked_words[word / 64] |= 1 << (word % 64);
                }
            }
            for (at, marked) in marked_words.iter_mut().enumerate() {
                for word in take_bits(marked, 64 * at as u32) {
                    members.extend(take_bits(&mut marks[word as usize], 64 * word));
                }
            }
            offsets.push(members.len());
        }
        Ok(Self {
            offsets,
            members,
            n_genes,
        })
    }

    /// The offsets and the members.
    pub fn into_parts(self) -> (Vec<usize>, Vec<u32>) {
        (self.offsets, self.members)
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn n_genes(&self) -> usize {
        self.n_genes
    }

    /// The members of all sets, end to end.
    pub fn members(&self) -> &[u32] {
        &self.members
    }

    /// Where a set lies in `members`, and in any array of per-member values.
    #[inline]
    pub fn span(&self, set: usize) -> Range<usize> {
        self.offsets[set]..self.offsets[set + 1]
    }

    #[inline]
    pub fn genes(&self, set: usize) -> &[u32] {
        &self.members[self.span(set)]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        (0..self.len()).map(|set| self.genes(set))
    }

    /// Refuses weights that do not run parallel to `members`.
    pub fn check_weights(&self, weights: Option<&[f64]>) -> Result<()> {
        ensure!(
            weights.is_none_or(|weights| weights.len() == self.members.len()),
            "there must be a weight for each member"
        );
        Ok(())
    }

    /// Whether each gene is in any set.
    pub fn used_genes(&self) -> Vec<bool> {
        let mut used = vec![false; self.n_genes];
        self.members
            .iter()
            .for_each(|&gene| used[gene as usize] = true);
        used
    }

    /// The sets of each gene, in rising order.
    pub fn transposed(&self) -> Self {
        let mut offsets = vec![0; self.n_genes + 1];
        for &gene in &self.members {
            offsets[gene as usize + 1] += 1;
        }
        for gene in 0..self.n_genes {
            offsets[gene + 1] += offsets[gene];
        }
        let mut next = offsets.clone();
        let mut members = vec![0; self.members.len()];
        for (set, genes) in self.iter().enumerate() {
            for &gene in genes {
                members[next[gene as usize]] = set as u32;
                next[gene as usize] += 1;
            }
        }
        Self {
            offsets,
            members,
            n_genes: self.len(),
        }
    }
}

/// Clears the bits that are set, and gives their places, counted from `first`.
fn take_bits(word: &mut u64, first: u32) -> impl Iterator<Item = u32> + use<> {
    let mut bits = std::mem::take(word);
    (0..bits.count_ones()).map(move |_| {
        let place = first + bits.trailing_zeros();
        bits &= bits - 1;
        place
    })
}
