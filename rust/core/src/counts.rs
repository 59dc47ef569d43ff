//! Counts of cells: their sums by sample, and what is left of them at a lower depth.

use rand::{Rng, RngExt, SeedableRng};
use rand_distr::{Binomial, Distribution};
use rand_xoshiro::SplitMix64;
use rayon::prelude::*;

use crate::blocks::LARGEST_VALUE;
use crate::numeric::random::stream;
use crate::numeric::simd::{Simd, arch, prefetch, with_simd};
use crate::rows::{Number, Row, damaged};
use crate::score::moments::{CellSurvey, Limits, describe};
use crate::{Block, Control, Result, ensure};

/// A sample's non-zero, negative, fractional, nearly large and large values, counted as a survey
/// does.
pub const TALLIES: usize = 5;

const CELLS_PER_TASK: usize = 64;
/// So many cells touch most of their sums, which come from memory sooner in order than by chance.
const WORTH_A_FETCH: usize = 4;
/// Values that are added between two requests for the next cell's.
const VALUES_PER_FETCH: usize = 16;
/// Up to this many, molecules are drawn one at a time.
const FEW_MOLECULES: f64 = 16.0;

/// Adds each cell to its sample. `totals` holds samples x genes, and then samples x tallies.
/// Negative values add nothing, and nor do cells whose sample has no row.
pub fn add_by_sample(
    block: &Block,
    samples: &[u32],
    limits: Limits,
    totals: &mut [f64],
    control: &Control,
) -> Result<()> {
    let n_genes = block.n_genes();
    ensure!(
        samples.len() == block.n_cells()
            && n_genes > 0
            && totals.len().is_multiple_of(n_genes + TALLIES),
        "there must be a sample for each cell, and a sum for each gene"
    );
    let n_samples = totals.len() / (n_genes + TALLIES);
    let (sums, tallies) = totals.split_at_mut(n_samples * n_genes);
    let mut cells: Vec<usize> = (0..samples.len()).collect();
    cells.sort_by_key(|&cell| samples[cell]);
    let start = |sample: usize| cells.partition_point(|&cell| (samples[cell] as usize) < sample);
    control.plan(start(n_samples));
    // One task adds a sample's cells in their order, so neither threads nor blocks change a bit.
    sums.par_chunks_mut(n_genes)
        .zip(tallies.par_chunks_mut(TALLIES))
        .with_max_len(1)
        .enumerate()
        .try_for_each_init(Row::default, |row, (sample, (sums, tallies))| {
            let cells = &cells[start(sample)..start(sample + 1)];
            if cells.len() >= WORTH_A_FETCH {
                prefetch(sums);
            }
            for cells in cells.chunks(CELLS_PER_TASK) {
                for (at, &cell) in cells.iter().enumerate() {
                    let next = *cells.get(at + 1).unwrap_or(&cell);
                    let seen = add_cell(block, Adding { cell, next, limits }, row, sums)?;
                    let counts = [
                        seen.nonzero,
                        seen.negative,
                        seen.fractional,
                        seen.near_large,
                        seen.large,
                    ];
                    for (tally, count) in tallies.iter_mut().zip(counts) {
                        *tally += f64::from(count);
                    }
                }
                control.advance(cells.len())?;
            }
            Ok(())
        })
}

/// A cell that is to be added, and the one that will follow it.
#[derive(Clone, Copy)]
pub struct Adding {
    pub cell: usize,
    pub next: usize,
    pub limits: Limits,
}

fn add_cell(block: &Block, adding: Adding, row: &mut Row, sums: &mut [f64]) -> Result<CellSurvey> {
    if let Some(rows) = block.unchanged()
        && let Some(seen) = rows.add_counts(adding, sums)?
    {
        return Ok(seen);
    }
    block.read(adding.cell, row)?;
    let seen = describe(&row.values, adding.limits);
    if seen.negative > 0 {
        row.retain(|_, value| value > 0.0);
    }
    row.iter().for_each(|(gene, value)| sums[gene] += value);
    Ok(seen)
}

/// Adds a cell's columns and values to `sums` and tallies them, if all are whole counts.
#[with_simd(add_whole = arch())]
#[inline(always)]
pub(crate) fn add_whole_with<S: Simd, T: Number, I: Copy + Into<i64>>(
    _: S,
    own: (&[I], &[T]),
    next: (&[I], &[T]),
    limits: Limits,
    sums: &mut [f64],
) -> Result<Option<CellSurvey>> {
    let (columns, values) = own;
    let [mut whole, mut nonzero, mut above_near, mut large] = [0u64; 4];
    // A sample's cells lie far apart. Asking for a little of the next at a time hides the wait.
    let mut ahead = next.1.chunks(8 * VALUES_PER_FETCH);
    for values in values.chunks(8 * VALUES_PER_FETCH) {
        prefetch(ahead.next().unwrap_or_default());
        for value in values {
            let value = value.to_f64();
            whole += u64::from(value.clamp(0.0, LARGEST_VALUE).trunc() == value);
            nonzero += u64::from(value > 0.0);
            above_near += u64::from(value > limits.near_large);
            large += u64::from(value > limits.large);
        }
    }
    ahead.for_each(prefetch);
    if whole != values.len() as u64 {
        return Ok(None);
    }
    let mut ahead = next.0.chunks(VALUES_PER_FETCH);
    let mut add = |column: I, value: T| {
        // A negative column becomes too large, and so is refused too.
        let sum = sums.get_mut(column.into() as usize);
        sum.map(|sum| *sum += value.to_f64())
    };
    let (columns, last_columns) = columns.as_chunks::<VALUES_PER_FETCH>();
    let (values, last_values) = values.as_chunks::<VALUES_PER_FETCH>();
    for (columns, values) in columns.iter().zip(values) {
        prefetch(ahead.next().unwrap_or_default());
        for at in 0..VALUES_PER_FETCH {
            add(columns[at], values[at]).ok_or_else(damaged)?;
        }
    }
    for (&column, &value) in last_columns.iter().zip(last_values) {
        add(column, value).ok_or_else(damaged)?;
    }
    ahead.for_each(prefetch);
    Ok(Some(CellSurvey {
        nonzero: nonzero as u32,
        near_large: (above_near - large) as u32,
        large: large as u32,
        ..CellSurvey::default()
    }))
}

/// How to thin each cell of a block.
pub struct Thinning<'a> {
    /// The chance that each of the cell's molecules is kept.
    pub keep: &'a [f64],
    /// The place of the block's first cell in the whole matrix.
    pub first_cell: u64,
    pub seed: u64,
}

/// Rows of a sparse matrix.
#[derive(Default)]
pub struct Thinned {
    pub values: Vec<f64>,
    pub genes: Vec<i64>,
    /// The number of values in each row.
    pub lengths: Vec<i64>,
}

/// A binomial draw from each count, which depends only on the seed, its cell and its gene.
pub fn thin(block: &Block, thinning: &Thinning, control: &Control) -> Result<Thinned> {
    ensure!(
        thinning.keep.len() == block.n_cells()
            && thinning.keep.iter().all(|keep| (0.0..=1.0).contains(keep)),
        "there must be a chance for each cell"
    );
    control.plan(block.n_cells());
    let parts: Vec<Thinned> = block
        .spans(CELLS_PER_TASK)
        .map(|cells| {
            let (mut part, mut row) = (Thinned::default(), Row::default());
            for cell in cells.clone() {
                let keep = thinning.keep[cell];
                row.truncate(0);
                if keep > 0.0 {
                    block.read(cell, &mut row)?;
                }
                if keep < 1.0 {
                    let key =
                        stream(thinning.seed, &[thinning.first_cell + cell as u64]).next_u64();
                    for (value, &gene) in row.values.iter_mut().zip(&row.genes) {
                        *value = draw(*value, keep, key ^ u64::from(gene));
                    }
                }
                row.retain(|_, value| value > 0.0);
                part.values.extend(&row.values);
                part.genes.extend(row.genes.iter().copied().map(i64::from));
                part.lengths.push(row.values.len() as i64);
            }
            control.advance(cells.len())?;
            Ok(part)
        })
        .collect::<Result<_>>()?;
    let mut whole = Thinned::default();
    for part in parts {
        whole.values.extend(part.values);
        whole.genes.extend(part.genes);
        whole.lengths.extend(part.lengths);
    }
    Ok(whole)
}

fn draw(count: f64, keep: f64, key: u64) -> f64 {
    let mut random = SplitMix64::seed_from_u64(key);
    let molecules = (count + 0.5).min(1e15) as u64;
    if count <= FEW_MOLECULES {
        let kept = (0..molecules).filter(|_| random.random::<f64>() < keep);
        return kept.count() as f64;
    }
    Binomial::new(molecules, keep).map_or(0.0, |law| law.sample(&mut random) as f64)
}
