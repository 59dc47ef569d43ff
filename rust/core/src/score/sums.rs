//! The sum over set members that most scorers share: the product T A of the cells' terms, such as
//! values or ranks, with the genes x sets matrix of weights.
//!
//! A gene that few cells have is added, in each of those, to its sets. The commoner genes of several
//! cells are laid side by side in a table, from which each set fetches a member for all at once.

use rayon::prelude::*;

use crate::blocks::Needed;
use crate::numeric::simd::{Simd, arch, prefetch_at, with_simd};
use crate::numeric::slices::{Aligned, LINE, PerThread, add_into};
use crate::numeric::strip::Strip;
use crate::rows::Row;
use crate::{Block, Control, Result, Sets, ensure};

/// Sets, ready to be summed over, with an optional weight for each member.
pub struct SetSums<'a> {
    sets: &'a Sets,
    weights: Option<&'a [f64]>,
    /// How many sets each gene is in.
    links: Vec<u32>,
    /// Whether each gene is in any set.
    used: Vec<bool>,
}

/// Sets that a gene adds to at a time. Most genes then need one or two turns of a loop, whose end
/// is hard to predict.
const GROUP: usize = 8;

/// The cells that tell which genes are common, at most, and the values that are enough.
const PROBED_CELLS: usize = 32;
const PROBED_VALUES: usize = 25_000;

/// Each rare gene's sets in groups. The last is filled up with spare totals, past those of the sets.
struct SetsOfGenes {
    groups: Vec<[u32; GROUP]>,
    weights: Option<Vec<[f64; GROUP]>>,
}

/// Each set's common genes, as lines of the table.
struct LinesOfSets {
    n_lines: usize,
    /// The sets that have any, and where the lines of each end.
    ends: Vec<(usize, usize)>,
    lines: Vec<u32>,
    weights: Option<Vec<f64>>,
}

#[derive(Clone, Copy)]
struct Way {
    /// Rare genes share line 0.
    line: u32,
    /// From the first up to the last. A common gene has none.
    groups: [u32; 2],
}

/// The sets' members, shared between the two ways of adding.
struct Ways {
    of_gene: Vec<Way>,
    rare: SetsOfGenes,
    common: LinesOfSets,
}

fn divide(sums: &SetSums, is_common: &[bool]) -> Ways {
    let (mut n_lines, mut n_groups, mut n_common) = (1, 0, 0);
    let way = |(&is_common, &links): (&bool, &u32)| {
        let (common, first) = (u32::from(is_common), n_groups);
        n_lines += common;
        n_common += (common * links) as usize;
        n_groups += (1 - common) * links.div_ceil(GROUP as u32);
        Way {
            line: common * (n_lines - 1),
            groups: [first, n_groups],
        }
    };
    let of_gene = Vec::from_iter(is_common.iter().zip(&sums.links).map(way));

    // Each member is written to both lists, which spares a branch. The spare places come last.
    let spare = n_groups as usize * GROUP;
    let padding = std::array::from_fn(|at| (sums.n_sets() + at) as u32);
    let mut groups = vec![padding; n_groups as usize + 1];
    let mut group_weights = sums.weights.map(|_| vec![[0.0; GROUP]; groups.len()]);
    let (mut lines, mut ends, mut end) = (vec![0; n_common + 1], Vec::new(), 0);
    let mut line_weights = sums.weights.map(|_| vec![0.0; lines.len()]);
    let start = |way: &Way| match way.line {
        0 => (way.groups[0] as usize * GROUP, 0),
        line => (spare, line),
    };
    let mut next = Vec::from_iter(of_gene.iter().map(start));
    for set in 0..sums.n_sets() {
        let first = end;
        for (member, &gene) in sums.sets.span(set).zip(sums.sets.genes(set)) {
            let (at, line) = next[gene as usize];
            (groups.as_flattened_mut()[at], lines[end]) = (set as u32, line);
            if let (Some(given), Some(by_gene), Some(by_set)) =
                (sums.weights, &mut group_weights, &mut line_weights)
            {
                (by_gene.as_flattened_mut()[at], by_set[end]) = (given[member], given[member]);
            }
            next[gene as usize].0 += usize::from(line == 0);
            end += usize::from(line > 0);
        }
        if end > first {
            ends.push((set, end));
        }
    }
    let rare = SetsOfGenes {
        groups,
        weights: group_weights,
    };
    let common = LinesOfSets {
        n_lines: n_lines as usize,
        ends,
        lines,
        weights: line_weights,
    };
    Ways {
        of_gene,
        rare,
        common,
    }
}

/// One thread's space, for `N` sums a set.
#[derive(Default)]
struct Space<const N: usize> {
    row: Row,
    terms: Vec<[f64; N]>,
    table: Aligned,
    totals: Vec<[f64; N]>,
    /// The groups and the terms of a cell's rare genes.
    rare: Vec<([u32; 2], [f64; N])>,
}

impl<'a> SetSums<'a> {
    pub fn new(sets: &'a Sets, weights: Option<&'a [f64]>) -> Result<Self> {
        sets.check_weights(weights)?;
        let mut links = vec![0; sets.n_genes()];
        sets.members()
            .iter()
            .for_each(|&gene| links[gene as usize] += 1);
        Ok(Self {
            sets,
            weights,
            used: links.iter().map(|&links| links > 0).collect(),
            links,
        })
    }

    pub fn n_sets(&self) -> usize {
        self.sets.len()
    }

    /// What to read for a score that depends on no gene outside its set.
    pub fn members(&self) -> Needed<'_> {
        Needed::marked(&self.used)
    }

    /// Scores every cell from `N` sums over each set.
    ///
    /// `prepare` lists `N` terms for each gene that it leaves in the row, and starts each set's
    /// totals. `finish` is given what that returned, the totals with the weighted terms added, and the
    /// cell's scores to fill in.
    pub fn score<const N: usize, Scratch: Default + Send, Cell>(
        &self,
        block: &Block,
        needed: Needed,
        out: &mut [f32],
        control: &Control,
        prepare: impl Fn(&mut Scratch, &mut Row, &mut Vec<[f64; N]>, &mut [[f64; N]]) -> Cell + Sync,
        finish: impl Fn(Cell, &[[f64; N]], &mut [f32]) + Sync,
    ) -> Result<()> {
        let (n_sets, abreast) = (self.n_sets(), LINE / N);
        ensure!(
            block.n_genes() == self.sets.n_genes(),
            "the sets are of other genes than the block"
        );
        ensure!(
            block.row_width(out.len())? == n_sets,
            "the output is not cells x sets"
        );
        let spaces = PerThread::<(Space<N>, Scratch)>::new();
        let read = |cell, space: &mut Space<N>, scratch: &mut Scratch, lane: usize| {
            block.read_only(cell, &mut space.row, needed)?;
            space.terms.clear();
            space.totals.resize(abreast * n_sets + GROUP, [0.0; N]);
            let totals = &mut space.totals[lane * n_sets..][..n_sets];
            Ok(prepare(scratch, &mut space.row, &mut space.terms, totals))
        };

        let (mut seen, mut probed, mut values) = (vec![0; block.n_genes()], 0, 0);
        let stride = (block.n_cells() / PROBED_CELLS).max(LINE);
        while probed * stride < block.n_cells() && values < PROBED_VALUES {
            let (space, scratch) = &mut *spaces.mine();
            read(probed * stride, space, scratch, 0)?;
            (space.row.genes.iter()).for_each(|&gene| seen[gene as usize] += 1);
            (probed, values) = (probed + 1, values + space.row.genes.len());
        }
        let share = |&seen: &usize| (seen * abreast) as f64 / probed.max(1) as f64;
        let ways = divide(self, &self.common_genes(seen.iter().map(share)));
        // With no table to wait for, one cell's totals serve for all, and stay in the cache.
        let together = if ways.common.n_lines > 1 { abreast } else { 1 };

        control.plan(block.n_cells());
        let tiles = out.par_chunks_mut(abreast * n_sets).with_max_len(16);
        tiles.enumerate().try_for_each(|(tile, out)| {
            let (space, scratch) = &mut *spaces.mine();
            space.table.reset(ways.common.n_lines * LINE);
            for (first, out) in (tile * abreast..).zip(out.chunks_mut(together * n_sets)) {
                let mut cells = [const { None }; LINE];
                for (lane, cell) in cells[..out.len() / n_sets].iter_mut().enumerate() {
                    *cell = Some(read(first + lane, space, scratch, lane)?);
                    add_cell(&ways, space, lane, n_sets);
                }
                fetch_members(&ways.common, &space.table, &mut space.totals, n_sets);
                let rows = out.chunks_mut(n_sets).zip(space.totals.chunks(n_sets));
                for ((out, totals), cell) in rows.zip(cells.into_iter().flatten()) {
                    finish(cell, totals, out);
                }
            }
            control.advance(out.len() / n_sets)
        })
    }

    /// Which genes go through the table, given how many of a line's cells have each.
    fn common_genes(&self, cells: impl Iterator<Item = f64>) -> Vec<bool> {
        /// The costs of fetching a member's line, and of a set's turn, in additions.
        const LINE_COST: f64 = 1.5;
        const SET_COST: f64 = 12.0;
        let saving = |(cells, &links): (f64, &u32)| {
            // The additions that fill up a group cost about half.
            let additions = f64::from(links + links.next_multiple_of(GROUP as u32)) / 2.0;
            (cells * additions - LINE_COST * f64::from(links + 1)).max(0.0)
        };
        let savings = Vec::from_iter(cells.zip(&self.links).map(saving));
        let pays = savings.iter().sum::<f64>() > SET_COST * self.n_sets() as f64;
        savings.iter().map(|&saving| pays && saving > 0.0).collect()
    }
}

/// Puts the common genes of the row in the table, and adds the rare ones to their sets.
#[with_simd(add_cell = arch())]
#[inline(always)]
fn add_cell_with<S: Simd, const N: usize>(
    _: S,
    ways: &Ways,
    space: &mut Space<N>,
    lane: usize,
    n_sets: usize,
) {
    /// How many genes ahead their sets are fetched from memory.
    const AHEAD: usize = 6;
    let (genes, terms) = (&space.row.genes[..], &space.terms[..]);
    let table = space.table.as_chunks_mut::<LINE>().0;
    let room = space.rare.len().max(genes.len());
    space.rare.resize(room, ([0; 2], [0.0; N]));
    let (waiting, mut n_waiting, groups) = (&mut space.rare[..], 0, &ways.rare.groups[..]);
    for (&gene, &terms) in genes.iter().zip(terms) {
        let Way { line, groups: span } = ways.of_gene[gene as usize];
        table[line as usize].as_chunks_mut().0[lane] = terms;
        if groups.len() > 1 {
            waiting[n_waiting] = (span, terms);
            n_waiting += usize::from(span[0] < span[1]);
        }
    }
    // The spare totals are the next cell's first, which are not yet started.
    let totals = &mut space.totals[lane * n_sets..];
    let mut add = |set: u32, terms: [f64; N]| {
        let total = &mut totals[set as usize];
        *total = std::array::from_fn(|term| total[term] + terms[term]);
    };
    let waiting = &waiting[..n_waiting];
    for (turn, &([first, end], terms)) in waiting.iter().enumerate() {
        if let Some(&([coming, _], _)) = waiting.get(turn + AHEAD) {
            prefetch_at(groups, coming as usize);
            prefetch_at(groups, coming as usize + 2);
        }
        let span = first as usize..end as usize;
        match &ways.rare.weights {
            None => {
                for &sets in &groups[span] {
                    sets.into_iter().for_each(|set| add(set, terms));
                }
            }
            Some(weights) => {
                for (sets, weights) in groups[span.clone()].iter().zip(&weights[span]) {
                    for (&set, &weight) in sets.iter().zip(weights) {
                        add(set, terms.map(|term| term * weight));
                    }
                }
            }
        }
    }
}

/// Adds to `totals`, which is cells x sets.
#[with_simd(fetch_members = arch())]
#[inline(always)]
fn fetch_members_with<S: Simd, const N: usize>(
    simd: S,
    common: &LinesOfSets,
    table: &[f64],
    totals: &mut [[f64; N]],
    n_sets: usize,
) {
    let (table, mut start) = (table.as_chunks::<LINE>().0, 0);
    for &(set, end) in &common.ends {
        let (lines, mut sum) = (&common.lines[start..end], [0.0; LINE]);
        match &common.weights {
            None => Strip::sum_of(simd, table, 1, lines, |_| 1.0),
            Some(weights) => {
                let weights = &weights[start..end];
                Strip::sum_of(simd, table, 1, lines, |at| weights[at])
            }
        }
        .store(&mut sum);
        for (cell, sum) in sum.as_chunks::<N>().0.iter().enumerate() {
            add_into(&mut totals[cell * n_sets + set], sum);
        }
        start = end;
    }
}
