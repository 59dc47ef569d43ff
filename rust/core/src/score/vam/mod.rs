//! VAM (Frost 2020): each cell's variance-adjusted distance from the origin, placed in its null.
//!
//! For a set, cell i has the squared distance M[i] = the sum over the set's genes j of
//! x[i, j]^2 / (j's technical variance). Its score is the gamma CDF at M[i], with the gamma fitted to
//! the distances that arise when each gene is permuted across the cells.
//!
//! The paper draws one such permutation. Here `terms` summarises each gene's terms, and the null of
//! every set is computed from those: `gamma` fits it, `tail` gives its far tail for p-values, and
//! `curves` tabulates either for quick use.

pub mod curves;
pub mod gamma;
pub mod tail;
pub mod terms;

use self::curves::Curves;
use self::terms::Terms;
use super::sums::SetSums;
use crate::{Block, Control, Result, ensure};

/// What a distance is turned into.
pub enum Output<'a> {
    Distance,
    Cdf(Curves<'a>),
    PValue(Curves<'a>),
}

/// `origins` is each set's distance for a cell of zeros.
pub fn score(
    sums: &SetSums,
    terms: Terms,
    origins: &[f64],
    output: &Output,
    block: &Block,
    out: &mut [f32],
    control: &Control,
) -> Result<()> {
    ensure!(
        terms.n_genes() == block.n_genes(),
        "there must be a centre and a scale for each gene"
    );
    ensure!(
        origins.len() == sums.n_sets(),
        "there must be an origin for each set"
    );
    if let Output::Cdf(curves) | Output::PValue(curves) = output {
        ensure!(
            curves.len() == sums.n_sets(),
            "there must be a curve for each set"
        );
    }
    let by_gene = terms.side_by_side();
    sums.score(
        block,
        sums.members(),
        out,
        control,
        |(), row, gains, totals| {
            totals.as_flattened_mut().copy_from_slice(origins);
            gains.extend(row.iter().map(|(gene, value)| {
                let [centre, scale] = by_gene[gene];
                // The term less that of a zero.
                [scale * value * (value - 2.0 * centre)]
            }));
        },
        |(), totals, out| {
            let distances = totals.as_flattened();
            match output {
                Output::Distance => out
                    .iter_mut()
                    .zip(distances)
                    .for_each(|(out, distance)| *out = distance.max(0.0) as f32),
                Output::Cdf(curves) => curves.probabilities(distances, out),
                Output::PValue(curves) => curves.steps(distances, out),
            }
        },
    )
}
