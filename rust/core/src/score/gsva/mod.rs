//! GSVA: each gene's CDF across cells, then a weighted walk down each cell's order of those.

pub mod empirical_cdf;
pub mod kernel_cdf;
mod network;
pub mod order;
pub mod walk;

/// Each gene's distribution function across the reference cells.
pub trait Cdf: Sync {
    fn n_genes(&self) -> usize;
    fn at(&self, gene: usize, value: f64) -> f64;
}
