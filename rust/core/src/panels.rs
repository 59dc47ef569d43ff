//! A block's values, shared out among the threads by gene.
//!
//! A summary with many numbers for each gene is too large to copy for each thread. So the threads
//! first read some cells each, and then each adds up its own panel of genes from all of those.

use rayon::prelude::*;

use crate::blocks::Needed;
use crate::numeric::select::positions;
use crate::numeric::simd::{Simd, arch, with_simd};
use crate::rows::Row;
use crate::{Block, Control, Result, ensure};

/// About this many values wait in the cache between being read and being used.
const VALUES_AT_ONCE: usize = 1 << 18;
const UNWANTED: u32 = u32::MAX;

/// A gene, counted from the first of its panel, and a value of it.
pub type Entry = (u32, f64);

/// The cells that one thread has read, end to end. Genes are counted among the wanted ones.
#[derive(Default)]
struct Hand {
    row: Row,
    genes: Vec<u32>,
    values: Vec<f64>,
}

/// Calls `add` with a panel of `summaries`, one for each `wanted` gene, and some of those genes'
/// non-zero values. A gene's values come in the order of the cells.
pub fn add_by_panel<T: Send>(
    block: &Block,
    wanted: &[bool],
    summaries: &mut [T],
    control: &Control,
    add: impl Fn(&mut [T], &[Entry]) + Sync,
) -> Result<()> {
    let mut n_wanted = 0;
    let place = |&is_wanted: &bool| {
        n_wanted += u32::from(is_wanted);
        if is_wanted { n_wanted - 1 } else { UNWANTED }
    };
    let places = Vec::from_iter(wanted.iter().map(place));
    ensure!(
        wanted.len() == block.n_genes() && n_wanted as usize == summaries.len(),
        "there must be a summary for each gene that is wanted"
    );
    let (needed, threads) = (Needed::marked(wanted), rayon::current_num_threads());
    let width = summaries.len().div_ceil(threads).max(1);
    let mut hands = Vec::from_iter((0..threads).map(|_| Hand::default()));
    let (mut first, mut cells_a_hand) = (0, 8);
    control.plan(block.n_cells());
    while first < block.n_cells() {
        let read = |(turn, Hand { row, genes, values }): (usize, &mut Hand)| {
            genes.clear();
            values.clear();
            let start = first + turn * cells_a_hand;
            for cell in start..block.n_cells().min(start + cells_a_hand) {
                block.read_only(cell, row, needed)?;
                genes.extend(row.genes.iter().map(|&gene| places[gene as usize]));
                values.extend(&row.values);
                control.check()?;
            }
            Ok(values.len())
        };
        let n_values: usize = (hands.par_iter_mut().enumerate().map(read)).sum::<Result<_>>()?;
        let panels = summaries.par_chunks_mut(width).with_max_len(1);
        panels.enumerate().for_each(|(panel, summaries)| {
            let span = [panel * width, summaries.len()].map(|at| at as u32);
            for hand in &hands {
                pick(hand, span, &mut |entries| add(summaries, entries));
            }
        });
        control.advance((threads * cells_a_hand).min(block.n_cells() - first))?;
        first += threads * cells_a_hand;
        let filling = cells_a_hand * VALUES_AT_ONCE / n_values.max(1);
        cells_a_hand = filling.clamp(8, 8 * cells_a_hand);
    }
    Ok(())
}

/// Gives `take` the entries of a span of genes, which is its first and its length.
#[with_simd(pick = arch())]
#[inline(always)]
fn pick_with<S: Simd>(_: S, hand: &Hand, span: [u32; 2], take: &mut dyn FnMut(&[Entry])) {
    let ([first, len], mut places, mut entries) = (span, Vec::new(), [(0, 0.0); 1024]);
    for (genes, values) in (hand.genes.chunks(entries.len())).zip(hand.values.chunks(entries.len()))
    {
        positions(genes, |gene| gene.wrapping_sub(first) < len, &mut places);
        for (entry, &at) in entries.iter_mut().zip(&places) {
            *entry = (genes[at as usize] - first, values[at as usize]);
        }
        take(&entries[..places.len()]);
    }
}
