//! The genes of 16 cells, each in falling order of their CDF.
//!
//! The CDF at zero is the same in every cell, so the genes are sorted by it once, into groups that
//! tie. A cell sorts only its non-zero genes, and notes which groups they leave and which they come
//! before. One running sum down the groups then places the zeros of all the cells.

use super::{BATCH, Cdf};
use crate::numeric::network::{LISTS as CELLS, Lanes, Sortable};
use crate::numeric::select::positions;
use crate::numeric::simd::{Simd, arch, with_simd};
use crate::numeric::slices::count;
use crate::rows::Row;

/// CDF values are rounded to multiples of one over this, and equal ones are tied.
const GRID: f64 = (1u64 << 30) as f64;
/// Groups that the search for a level passes at a time.
const STRIDE: usize = 16;
const LEFT_OUT: u32 = u32::MAX;

/// Rises as the CDF falls.
#[inline(always)]
fn level(cdf: f64) -> u32 {
    // Past 2^52 a float is a whole number, which is its low bits.
    ((1.0 - cdf).clamp(0.0, 2.0) * GRID + (1u64 << 52) as f64).to_bits() as u32
}

/// Tied genes, at the places `start..end` from the top.
#[derive(Clone, Copy, Default)]
pub struct Step {
    pub start: u32,
    pub end: u32,
}

/// A step in one integer, which sorts as its start does.
pub trait Key: Sortable + Default + Send + Sync {
    fn pack(step: Step) -> Self;
    fn unpack(self) -> Step;
}

macro_rules! key {
    ($($type:ty),*) => {$(impl Key for $type {
        #[inline(always)]
        fn pack(step: Step) -> Self {
            Self::from(step.start) << (Self::BITS / 2) | Self::from(step.end)
        }

        #[inline(always)]
        fn unpack(self) -> Step {
            let half = Self::BITS / 2;
            Step { start: (self >> half) as u32, end: (self & Self::MAX >> half) as u32 }
        }
    })*};
}
key!(u32, u64);

/// The genes that take part, ordered by their CDF at zero.
pub struct ZeroOrder {
    pub n_genes: usize,
    group_of_gene: Vec<u32>,
    /// Of each group, and of an empty one that is below every gene.
    sizes: Vec<u32>,
    /// Of each group, and then the lowest for a whole stride.
    levels: Vec<u32>,
}

/// The steps of the genes in 16 cells. It keeps its space from one lot of cells to the next.
#[derive(Default)]
pub struct Orders<K> {
    /// For each gene.
    pub steps: Vec<Lanes<K>>,
    /// Each cell's step that holds the middle place.
    pub middles: [Step; CELLS],
    /// The steps of each group's zeros. Until those are known, `start` counts the genes between the
    /// last group and this, and `end` those in it.
    groups: Vec<Lanes<K>>,
    others: [Others; CELLS],
}

/// A cell's non-zero genes.
#[derive(Default)]
struct Others {
    /// Their levels, with the gene in the low half.
    sorted: Vec<u64>,
    /// For each, the first group that is not above it.
    groups: Vec<u32>,
}

impl ZeroOrder {
    pub fn new(cdf: &impl Cdf, varying: &[bool]) -> Self {
        let (mut zeros, mut sorted) = (Row::default(), Vec::new());
        positions(varying, |varies| varies, &mut zeros.genes);
        zeros.values.resize(zeros.genes.len(), 0.0);
        sort_levels(cdf, &mut zeros, &mut sorted);
        let mut order = Self {
            n_genes: sorted.len(),
            group_of_gene: vec![LEFT_OUT; varying.len()],
            sizes: Vec::new(),
            levels: Vec::new(),
        };
        for group in sorted.chunk_by(|a, b| a >> 32 == b >> 32) {
            for &entry in group {
                order.group_of_gene[entry as u32 as usize] = order.sizes.len() as u32;
            }
            order.sizes.push(group.len() as u32);
            order.levels.push((group[0] >> 32) as u32);
        }
        order.sizes.push(0);
        order.levels.extend([u32::MAX; STRIDE + 1]);
        order
    }

    /// Starts on new cells, all of zeros.
    pub fn clear<K: Key>(&self, orders: &mut Orders<K>) {
        let group = |&end: &u32| Lanes([K::pack(Step { start: 0, end }); CELLS]);
        orders.groups.clear();
        orders.groups.extend(self.sizes.iter().map(group));
        (orders.others.iter_mut()).for_each(|others| others.sorted.clear());
    }

    /// Takes the cell of one lane, and spoils its row.
    pub fn add<K: Key>(&self, cdf: &impl Cdf, row: &mut Row, lane: usize, orders: &mut Orders<K>) {
        if self.n_genes < self.group_of_gene.len() {
            row.retain(|gene, _| self.group_of_gene[gene as usize] != LEFT_OUT);
        }
        let others = &mut orders.others[lane];
        sort_levels(cdf, row, &mut others.sorted);
        note_others(self, others, lane, &mut orders.groups);
    }

    /// Finds the middles, and the steps of the `used` genes, which all take part.
    pub fn finish<K: Key>(&self, used: &[u32], orders: &mut Orders<K>) {
        (orders.steps).resize(self.group_of_gene.len(), Lanes::default());
        place_zeros(&mut orders.groups);
        for &gene in used {
            let group = self.group_of_gene[gene as usize];
            orders.steps[gene as usize] = orders.groups[group as usize];
        }
        (0..CELLS).for_each(|lane| self.place_others(lane, orders));
    }

    fn place_others<K: Key>(&self, lane: usize, orders: &mut Orders<K>) {
        let (Others { sorted, groups }, zeros) = (&orders.others[lane], &orders.groups);
        let middle = self.n_genes as u32 / 2;
        let around = zeros.partition_point(|steps| steps.0[lane].unpack().end <= middle);
        orders.middles[lane] = zeros[around.min(zeros.len() - 1)].0[lane].unpack();
        // From the bottom up, each run of ties ends where its group, or the last run, starts.
        let (mut left, mut below, mut step) = (sorted.len(), usize::MAX, Step::default());
        for tied in sorted.chunk_by(|a, b| a >> 32 == b >> 32).rev() {
            left -= tied.len();
            let group = groups[left] as usize;
            let of_zeros = zeros[group].0[lane].unpack();
            let end = std::hint::select_unpredictable(group == below, step.start, of_zeros.start);
            step = match (tied[0] >> 32) as u32 == self.levels[group] {
                true => of_zeros,
                false => Step {
                    start: end - tied.len() as u32,
                    end,
                },
            };
            below = group;
            if (step.start..step.end).contains(&middle) {
                orders.middles[lane] = step;
            }
            for &entry in tied {
                orders.steps[entry as u32 as usize].0[lane] = K::pack(step);
            }
        }
    }
}

/// Sets `out` to the level of each gene's value, with the gene in the low half, in rising order.
#[with_simd(sort_levels = arch())]
#[inline(always)]
fn sort_levels_with<S: Simd, C: Cdf>(simd: S, cdf: &C, row: &mut Row, out: &mut Vec<u64>) {
    let mut scratch = C::Scratch::default();
    for (genes, values) in row.genes.chunks(BATCH).zip(row.values.chunks_mut(BATCH)) {
        cdf.apply(simd, genes, values, &mut scratch);
    }
    out.resize(row.genes.len(), 0);
    for ((out, &gene), &cdf) in out.iter_mut().zip(&row.genes).zip(&row.values) {
        *out = u64::from(level(cdf)) << 32 | u64::from(gene);
    }
    out.sort_unstable();
}

/// Moves each non-zero gene from the count of its own group to that of the place where it now is.
#[with_simd(note_others = arch())]
#[inline(always)]
fn note_others_with<S: Simd, K: Key>(
    _: S,
    order: &ZeroOrder,
    others: &mut Others,
    lane: usize,
    groups: &mut [Lanes<K>],
) {
    let mut change = |group: usize, before: u32, within: i32| {
        let Step { start, end } = groups[group].0[lane].unpack();
        groups[group].0[lane] = K::pack(Step {
            start: start + before,
            end: end.wrapping_add_signed(within),
        });
    };
    others.groups.clear();
    let (mut passed, mut group) = (0, 0);
    for &entry in &others.sorted {
        let level = (entry >> 32) as u32;
        // Most genes of most cells come before the same group as the last.
        if order.levels[group] < level {
            while order.levels[passed + STRIDE] < level {
                passed += STRIDE;
            }
            group = passed + count(&order.levels[passed..][..STRIDE], |of| of < level) as usize;
        }
        let is_tied = order.levels[group] == level;
        change(order.group_of_gene[entry as u32 as usize] as usize, 0, -1);
        change(group, u32::from(!is_tied), i32::from(is_tied));
        others.groups.push(group as u32);
    }
}

#[with_simd(place_zeros = arch())]
#[inline(always)]
fn place_zeros_with<S: Simd, K: Key>(_: S, groups: &mut [Lanes<K>]) {
    let mut places = [0; CELLS];
    for group in groups {
        for (key, place) in group.0.iter_mut().zip(&mut places) {
            let counts = key.unpack();
            let start = *place + counts.start;
            *place = start + counts.end;
            *key = K::pack(Step { start, end: *place });
        }
    }
}
