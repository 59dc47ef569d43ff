//! GSVA (Hänzelmann, Castelo and Guinney 2013).
//!
//! 1. Gene i's value in sample j becomes z[i, j], its place in a kernel estimate of that gene's CDF
//!    over all samples (`kernel_cdf`, or `empirical_cdf` with no kernel).
//! 2. Each sample's p genes are ordered by z, and the gene of rank r weighs |p / 2 - r| (`order`).
//! 3. A walk down that order climbs by the weight of each member of the set, and falls evenly at the
//!    other genes. The score is its highest point plus its lowest (`walk`).
//!
//! The paper sums a kernel over all pairs of samples, and walks over all genes. Here the CDF is
//! interpolated from a grid, and the walk visits only the members, beside which its extremes lie.

pub mod empirical_cdf;
pub mod kernel_cdf;
mod order;
mod stencil;
pub mod walk;

use crate::numeric::simd::Simd;

/// The values that are worked on at a time.
const BATCH: usize = 64;

/// Each gene's distribution function across the reference cells.
pub trait Cdf: Sync {
    type Scratch: Default;
    fn n_genes(&self) -> usize;
    /// Overwrites each of at most `BATCH` values with its gene's CDF there.
    fn apply<S: Simd>(&self, simd: S, genes: &[u32], values: &mut [f64], _: &mut Self::Scratch);
}
