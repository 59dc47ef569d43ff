//! Normalised scores, p-values and the FDR, from null scores of any origin.

use std::f64::consts::LN_2;

use rayon::prelude::*;

use crate::numeric::simd::{Simd, arch, with_simd};
use crate::numeric::slices::count;
use crate::{Control, Result};

#[derive(Clone, Copy)]
pub struct Observed {
    pub es: f64,
    /// Which list of null scores the set is compared with.
    pub group: usize,
    pub tolerance: f64,
}

impl Observed {
    /// 0 for a score that counts as positive, 1 for a negative one.
    pub fn side(&self) -> usize {
        usize::from(self.es < 0.0)
    }

    /// The least that a null score, times `SIGNS[side]`, must be to count as extreme.
    pub fn threshold(&self) -> f32 {
        ((self.es.abs() - self.tolerance) as f32).max(SIDE_THRESHOLDS[self.side()])
    }
}

pub const SIGNS: [f32; 2] = [1.0, -1.0];
/// The thresholds that every null score of a side reaches, and no other.
pub const SIDE_THRESHOLDS: [f32; 2] = [0.0, f32::MIN_POSITIVE];

#[derive(Clone, Copy, Debug, Default)]
pub struct Significance {
    pub nes: f64,
    pub pvalue: f64,
    /// The standard error of log2 `pvalue`.
    pub log2_error: f64,
    /// From the pooled normalised null, where that was asked for.
    pub fdr: Option<f64>,
    pub(super) as_extreme: usize,
    pub(super) same_sign: usize,
}

/// How many of `scores`, times `sign`, reach `threshold`.
#[with_simd(count_from = arch())]
#[inline(always)]
fn count_from_with<S: Simd>(_simd: S, scores: &[f32], sign: f32, threshold: f32) -> usize {
    count(scores, |score| score * sign >= threshold) as usize
}

/// The number and the mean size of the null scores of each sign.
struct Sides {
    count: [usize; 2],
    mean: [f64; 2],
}

impl Sides {
    fn new(scores: &[f32]) -> Self {
        let count = [0, 1].map(|side| count_from(scores, SIGNS[side], SIDE_THRESHOLDS[side]));
        let sum = scores.iter().fold([0.0; 2], |sum, &score| {
            [0, 1].map(|side| sum[side] + f64::from((score * SIGNS[side]).max(0.0)))
        });
        // A side that no permutation reached is scaled like the other.
        let mean = [0, 1].map(|side| {
            let filled = [side, 1 - side].into_iter().find(|&side| sum[side] > 0.0);
            filled.map_or(1.0, |side| sum[side] / count[side] as f64)
        });
        Self { count, mean }
    }
}

/// The sets of each group.
pub fn by_group(observed: &[Observed]) -> Vec<Vec<usize>> {
    let groups = observed.iter().map(|set| set.group + 1).max().unwrap_or(0);
    let mut sets = vec![Vec::new(); groups];
    observed
        .iter()
        .enumerate()
        .for_each(|(index, set)| sets[set.group].push(index));
    sets
}

/// Compares each score with the scores of its sign among `null(group)`.
pub fn summarise(
    observed: &[Observed],
    null: impl Fn(usize) -> Vec<f32> + Sync,
    nes_fdr: bool,
    control: &Control,
) -> Result<Vec<Significance>> {
    let groups = by_group(observed);
    let summaries = (groups.par_iter().enumerate())
        .map(|(group, sets)| {
            let scores = null(group);
            let sides = Sides::new(&scores);
            let tests = (sets.iter())
                .map(|&set| {
                    control
                        .check()
                        .map(|()| test(observed[set], &scores, &sides))
                })
                .collect::<Result<Vec<_>>>()?;
            Ok((sides, tests))
        })
        .collect::<Result<Vec<_>>>()?;
    let mut tests = vec![Significance::default(); observed.len()];
    for (sets, (_, found)) in groups.iter().zip(&summaries) {
        sets.iter()
            .zip(found)
            .for_each(|(&set, &test)| tests[set] = test);
    }
    for side in (0..2).filter(|_| nes_fdr) {
        let pool = |group: usize| {
            (
                null(group),
                groups[group].len(),
                summaries[group].0.mean[side],
            )
        };
        add_fdr(side, observed, &mut tests, groups.len(), pool, control)?;
    }
    Ok(tests)
}

fn test(set: Observed, scores: &[f32], sides: &Sides) -> Significance {
    let as_extreme = count_from(scores, SIGNS[set.side()], set.threshold());
    let same_sign = sides.count[set.side()];
    let (above, all) = ((as_extreme + 1) as f64, (same_sign + 1) as f64);
    Significance {
        nes: set.es / sides.mean[set.side()],
        pvalue: above / all,
        log2_error: (1.0 / above - 1.0 / all).sqrt() / LN_2,
        fdr: None,
        as_extreme,
        same_sign,
    }
}

/// GSEA's FDR on one side: the share of all sets' normalised null scores
/// that reach a set's NES, over the share of the observed ones that do.
///
/// `pool` gives a group's null scores, its number of sets, and the mean that normalises it.
fn add_fdr(
    side: usize,
    observed: &[Observed],
    tests: &mut [Significance],
    groups: usize,
    pool: impl Fn(usize) -> (Vec<f32>, usize, f64) + Sync,
    control: &Control,
) -> Result<()> {
    let mut sets: Vec<usize> = (0..tests.len())
        .filter(|&i| observed[i].side() == side)
        .collect();
    sets.sort_by(|&a, &b| tests[a].nes.abs().total_cmp(&tests[b].nes.abs()));
    let cuts: Vec<f64> = sets.iter().map(|&set| tests[set].nes.abs()).collect();
    let slack = 1.0 + 64.0 * f64::from(f32::EPSILON);

    // passing[i] counts the null scores that reach exactly i of the cuts.
    let empty = || vec![0_usize; cuts.len() + 1];
    let passing = (0..groups)
        .into_par_iter()
        .try_fold(empty, |mut passing, group| {
            let (scores, sets, mean) = pool(group);
            for score in scores.into_iter().map(|score| score * SIGNS[side]) {
                if score >= SIDE_THRESHOLDS[side] {
                    let nes = f64::from(score) * (slack / mean);
                    passing[cuts.partition_point(|&cut| cut <= nes)] += sets;
                }
            }
            control.check().map(|()| passing)
        })
        .try_reduce(empty, |a, b| {
            Ok(a.iter().zip(b).map(|(a, b)| a + b).collect())
        })?;

    let all: usize = passing.iter().sum();
    let (mut reaching, mut least) = (all, 1.0_f64);
    for (rank, &set) in sets.iter().enumerate() {
        reaching -= passing[rank];
        let null_share = (reaching + 1) as f64 / (all + 1) as f64;
        least = least.min(null_share * sets.len() as f64 / (sets.len() - rank) as f64);
        tests[set].fdr = Some(least);
    }
    Ok(())
}
