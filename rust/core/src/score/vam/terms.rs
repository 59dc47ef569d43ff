//! Each gene's distribution of terms over cells, in a summary of fixed size that adds up over blocks.

use rayon::prelude::*;

use crate::numeric::simd::{Simd, arch, prefetch_at, with_simd};
use crate::panels::{Entry, add_by_panel};
use crate::{Block, Control, Result, ensure};

pub const BINS: usize = 32;

/// The count, sum and sum of squares of the terms in each bin.
pub type Histogram = [[f64; 3]; BINS];

/// A gene's term in the distance is `scale * (value - centre)^2`.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    centres: &'a [f64],
    scales: &'a [f64],
}

/// The least and the largest term that a gene's histogram covers.
#[derive(Clone, Copy)]
pub struct TermRange {
    pub least: f64,
    pub largest: f64,
}

/// A term, and its probability.
#[derive(Clone, Copy)]
pub struct Atom {
    pub term: f64,
    pub mass: f64,
}

/// A gene's term in a random cell.
pub struct Distribution {
    pub zero_mass: f64,
    /// The positive terms.
    pub atoms: Vec<Atom>,
    /// That of one cell.
    pub least_mass: f64,
    /// The smallest and largest positive term.
    pub range: (f64, f64),
    pub variance: f64,
}

impl Distribution {
    /// Two positive atoms stand for each bin, with its mean and variance.
    fn of_bins(bins: &[[f64; 3]], n_cells: f64) -> Self {
        let mut atoms = Vec::with_capacity(2 * bins.len());
        for &[count, sum, squares] in bins {
            let (mean, mass) = (sum / count, count / n_cells);
            let spread = squares / (sum * mean) - 1.0;
            if count > 1.0 && spread > 1e-12 && spread.is_finite() {
                let ratio = 1.0 + spread / 2.0 + (spread + spread * spread / 4.0).sqrt();
                atoms.push(Atom {
                    term: mean / ratio,
                    mass: mass * ratio / (1.0 + ratio),
                });
                atoms.push(Atom {
                    term: mean * ratio,
                    mass: mass / (1.0 + ratio),
                });
            } else {
                atoms.push(Atom { term: mean, mass });
            }
        }
        let positive: f64 = bins.iter().map(|bin| bin[0]).sum();
        let widen =
            |(low, high): (f64, f64), atom: &Atom| (low.min(atom.term), high.max(atom.term));
        let mut gene = Self {
            zero_mass: 1.0 - positive / n_cells,
            range: atoms.iter().fold((f64::INFINITY, 0.0), widen),
            atoms,
            least_mass: n_cells.recip(),
            variance: 0.0,
        };
        gene.variance = gene.moment(2) - gene.moment(1).powi(2);
        gene
    }

    pub fn moment(&self, power: i32) -> f64 {
        self.atoms
            .iter()
            .map(|atom| atom.mass * atom.term.powi(power))
            .sum()
    }
}

impl<'a> Terms<'a> {
    pub fn new(centres: &'a [f64], scales: &'a [f64]) -> Result<Self> {
        ensure!(
            centres.len() == scales.len(),
            "there must be a centre for each scale"
        );
        Ok(Self { centres, scales })
    }

    pub fn n_genes(&self) -> usize {
        self.scales.len()
    }

    #[inline(always)]
    pub fn of(&self, gene: usize, value: f64) -> f64 {
        term(value, self.centres[gene], self.scales[gene])
    }

    /// Each gene's centre and scale, which are then one read from memory.
    pub fn side_by_side(&self) -> Vec<[f64; 2]> {
        let pairs = self.centres.iter().zip(self.scales);
        pairs.map(|(&centre, &scale)| [centre, scale]).collect()
    }

    /// The genes whose scale is not 0. Only they have a histogram.
    fn counted(&self) -> Vec<usize> {
        (0..self.n_genes())
            .filter(|&gene| self.scales[gene] > 0.0)
            .collect()
    }

    /// Adds the terms of the block's non-zero values. A gene's bins are about evenly spaced in the
    /// logarithm over its range.
    pub fn add(
        &self,
        block: &Block,
        ranges: &[TermRange],
        histograms: &mut [Histogram],
        control: &Control,
    ) -> Result<()> {
        let counted = self.counted();
        ensure!(
            block.n_genes() == self.n_genes()
                && [ranges.len(), histograms.len()] == [counted.len(); 2],
            "there must be a range and a histogram for each gene"
        );
        let wanted: Vec<bool> = self.scales.iter().map(|&scale| scale > 0.0).collect();
        let binned = |((gene, range), histogram): ((usize, &TermRange), _)| {
            let unit = range.least.recip();
            Binned {
                centre: self.centres[gene],
                scale: self.scales[gene],
                unit,
                per_bit: BINS as f64 / bits_above_one(range.largest * unit).max(1e6),
                histogram,
            }
        };
        let genes = counted.into_iter().zip(ranges).zip(histograms);
        let mut genes = Vec::from_iter(genes.map(binned));
        add_by_panel(block, &wanted, &mut genes, control, add_terms)
    }

    /// `zeros` is each gene's count of cells whose value is 0.
    pub fn distributions(
        &self,
        ranges: &[TermRange],
        histograms: &[Histogram],
        zeros: &[f64],
        n_cells: f64,
    ) -> Result<Vec<Distribution>> {
        let counted = self.counted();
        ensure!(
            [ranges.len(), histograms.len()] == [counted.len(); 2] && zeros.len() == self.n_genes(),
            "there must be a range and a histogram for each gene"
        );
        let distribution = |gene: usize| {
            let repeated = |term: f64, count: f64| [count, count * term, count * term * term];
            let mut bins = vec![repeated(self.of(gene, 0.0), zeros[gene])];
            if let Ok(place) = counted.binary_search(&gene) {
                bins.extend(histograms[place].iter().filter(|bin| bin[0] > 0.0));
                // The largest term stands alone, or its cell would lie beyond the whole null.
                let largest = repeated(ranges[place].largest, 1.0);
                if let Some(top) = bins[1..].last_mut().filter(|top| top[0] > 1.0) {
                    *top = [0, 1, 2].map(|moment| top[moment] - largest[moment]);
                    bins.push(largest);
                }
            }
            bins.retain(|bin| bin[1] > 0.0);
            Distribution::of_bins(&bins, n_cells)
        };
        Ok((0..self.n_genes())
            .into_par_iter()
            .map(distribution)
            .collect())
    }
}

#[inline(always)]
fn term(value: f64, centre: f64, scale: f64) -> f64 {
    scale * (value - centre).powi(2)
}

/// The bits of a positive float are close to linear in its logarithm.
#[inline(always)]
fn bits_above_one(ratio: f64) -> f64 {
    (ratio.to_bits() as i64).wrapping_sub(1f64.to_bits() as i64) as f64
}

/// A gene's histogram, with all that it takes to find a value's bin.
struct Binned<'a> {
    centre: f64,
    scale: f64,
    /// One over the least term.
    unit: f64,
    per_bit: f64,
    histogram: &'a mut Histogram,
}

#[with_simd(add_terms = arch())]
#[inline(always)]
fn add_terms_with<S: Simd>(_: S, genes: &mut [Binned<'_>], entries: &[Entry]) {
    // The additions are in a loop of their own, by when their bins have come from memory.
    let mut found = [(0, 0.0); 128];
    for entries in entries.chunks(found.len()) {
        for (found, &(gene, value)) in found.iter_mut().zip(entries) {
            let gene = &genes[gene as usize];
            let term = term(value, gene.centre, gene.scale);
            let bin = (bits_above_one(term * gene.unit) * gene.per_bit) as i32;
            *found = (bin.clamp(0, BINS as i32 - 1) as usize, term);
            prefetch_at(gene.histogram, found.0);
        }
        for (&(bin, term), &(gene, _)) in found.iter().zip(entries) {
            if term > 0.0 {
                let bin = &mut genes[gene as usize].histogram[bin % BINS];
                *bin = [bin[0] + 1.0, bin[1] + term, bin[2] + term * term];
            }
        }
    }
}
