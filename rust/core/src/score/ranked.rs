//! Scores from a cell's own ranks: AUCell, UCell and ssGSEA.
//!
//! AUCell is the area under a set's recovery curve over the top ranks, UCell a Mann-Whitney U with
//! capped ranks, and ssGSEA the area under a running sum. Each comes down to sums, over the set's
//! genes, of a credit that depends on the gene's rank alone, so no curve is drawn.
//!
//! A cell is ranked once for all sets. Its zeros are one run, whose credit every member gets at the
//! start; only the non-zero genes then add their difference.

use super::sums::SetSums;
use crate::blocks::Needed;
use crate::numeric::ranks::{Ranker, Run};
use crate::numeric::select::{Histogram, key, positions};
use crate::numeric::simd::{Simd, arch, with_simd};
use crate::rows::Row;
use crate::{Block, Control, Result, ensure};

/// Fewer values than this are ranked sooner than their highest are picked out.
const WORTH_A_HISTOGRAM: usize = 256;

/// What a method gives for each place in a cell's order.
struct Credit<F> {
    /// Only this many places, from the highest value down, get any.
    top: usize,
    of: F,
}

/// Drops values that are surely below the `top` highest, and so need no rank. They then pass for
/// zeros, which must be below the top too.
#[with_simd(keep_highest = arch())]
#[inline(always)]
fn keep_highest_with<S: Simd>(_: S, row: &mut Row, top: usize) {
    let mut keys = vec![0; row.values.len()];
    let mut highest = 0;
    for (slot, &value) in keys.iter_mut().zip(&row.values) {
        *slot = if value > 0.0 { key(value) } else { 0 };
        highest = highest.max(*slot);
    }
    // Values far below the highest share one key, lest they stretch the histogram.
    let floor = key(f64::from_bits((highest as u64) << 32) * 1e-9);
    keys.iter_mut().for_each(|key| *key = floor.max(*key));
    let least = Histogram::of(&keys).bounds(keys.len() - top).0;
    if least > floor {
        let mut places = Vec::new();
        positions(&keys, |key| key >= least, &mut places);
        row.keep_entries(&places);
    }
}

/// Sums `credit` over each set, whose weights add up to `sizes`, and hands the sums to `finish`.
fn score_ranks<const N: usize>(
    sums: &SetSums,
    sizes: &[f64],
    block: &Block,
    out: &mut [f32],
    control: &Control,
    Credit { top, of: credit }: Credit<impl Fn(Run, &Ranker) -> [f64; N] + Sync>,
    finish: impl Fn(&[[f64; N]], &mut [f32]) + Sync,
) -> Result<()> {
    ensure!(
        sizes.len() == sums.n_sets(),
        "there must be a size for each set"
    );
    sums.score(
        block,
        Needed::ALL,
        out,
        control,
        |(ranker, gains): &mut (Ranker, Vec<[f64; N]>), row, terms, totals| {
            if row.values.len() > (2 * top).max(WORTH_A_HISTOGRAM) {
                keep_highest(row, top.max(1));
            }
            ranker.rank(&row.values, block.n_genes() - row.values.len());
            let zeros = ranker.runs[0];
            let base = if zeros.len > 0 {
                credit(zeros, ranker)
            } else {
                [0.0; N]
            };
            gains.clear();
            gains.push([0.0; N]);
            gains.extend(ranker.runs[1..].iter().map(|&run| {
                let credit = credit(run, ranker);
                std::array::from_fn::<_, N, _>(|term| credit[term] - base[term])
            }));
            for (total, size) in totals.iter_mut().zip(sizes) {
                *total = base.map(|credit| credit * size);
            }
            // Only the genes that gain stay in the row.
            terms.resize(row.genes.len(), [0.0; N]);
            let (genes, places, mut kept) = (&mut row.genes[..], &mut terms[..], 0);
            for (entry, &run) in ranker.run_of.iter().enumerate() {
                let gain = gains[run as usize];
                (genes[kept], places[kept]) = (genes[entry], gain);
                kept += usize::from(gain.iter().fold(false, |any, &term| any | (term != 0.0)));
            }
            row.truncate(kept);
            terms.truncate(kept);
        },
        |(), totals, out| finish(totals, out),
    )
}

/// The sum of max(top - place, 0) over a set, times its factor. Tied genes share their places' credit.
pub fn aucell(
    sums: &SetSums,
    sizes: &[f64],
    factors: &[f64],
    top: f64,
    block: &Block,
    out: &mut [f32],
    control: &Control,
) -> Result<()> {
    let genes = block.n_genes() as f64;
    // The credit of all places below the first `places`.
    let credit_below =
        |places: f64| (top - places).max(1.0) * ((top - places).max(1.0) - 1.0) / 2.0;
    let credit = |run: Run, _: &Ranker| {
        let (above, len) = (genes - f64::from(run.end()), f64::from(run.len));
        [(credit_below(above) - credit_below(above + len)) / len]
    };
    let credit = Credit {
        top: top.ceil() as usize,
        of: credit,
    };
    score_ranks(sums, sizes, block, out, control, credit, |totals, out| {
        super::linear::scale(totals, factors, out)
    })
}

/// The weighted sum of max(max_rank - place, 0) over a set's non-zero genes, times its factor, and at least 0.
pub fn ucell(
    sums: &SetSums,
    factors: &[f64],
    max_rank: f64,
    block: &Block,
    out: &mut [f32],
    control: &Control,
) -> Result<()> {
    let credit = |run: Run, ranker: &Ranker| {
        let zeros_above = if run.value < 0.0 {
            f64::from(ranker.runs[0].len)
        } else {
            0.0
        };
        let place = block.n_genes() as f64 + 1.0 - run.rank() - zeros_above;
        [if run.value == 0.0 {
            0.0
        } else {
            (max_rank - place).max(0.0)
        }]
    };
    score_ranks(
        sums,
        &vec![0.0; sums.n_sets()],
        block,
        out,
        control,
        Credit {
            top: max_rank.ceil() as usize,
            of: credit,
        },
        |totals, out| {
            super::linear::scale(totals, factors, out);
            out.iter_mut().for_each(|score| *score = score.max(0.0));
        },
    )
}

/// The mean rank in the set, weighted by rank^exponent, less the mean rank outside it.
pub fn ssgsea(
    sums: &SetSums,
    sizes: &[f64],
    exponent: f64,
    block: &Block,
    out: &mut [f32],
    control: &Control,
) -> Result<()> {
    // Average ranks are multiples of a half.
    let weights: Vec<f64> = (0..=2 * block.n_genes() + 1)
        .map(|halves| (halves as f64 / 2.0).powf(exponent))
        .collect();
    let credit = |run: Run, _: &Ranker| {
        let weight = weights[(run.start + run.end() + 1) as usize];
        // The fourth term fills a register.
        [weight * run.rank(), weight, run.rank(), 0.0]
    };
    let genes = block.n_genes() as f64;
    let credit = Credit {
        top: block.n_genes(),
        of: credit,
    };
    score_ranks(sums, sizes, block, out, control, credit, |totals, out| {
        rank_differences(totals, sizes, genes, out)
    })
}

#[with_simd(rank_differences = arch())]
#[inline(always)]
fn rank_differences_with<S: Simd>(
    _: S,
    totals: &[[f64; 4]],
    sizes: &[f64],
    genes: f64,
    out: &mut [f32],
) {
    for ((out, [weighted, weight, ranks, _]), size) in out.iter_mut().zip(totals).zip(sizes) {
        *out = (weighted / weight - (genes * (genes + 1.0) / 2.0 - ranks) / (genes - size)) as f32;
    }
}
