//! GSVA's walk, for 16 cells at once.
//!
//! A walk needs a set's members in each cell's own order. A sorting network makes the same
//! comparisons whatever the data, so each lane of a register sorts and walks a different cell.

use rayon::prelude::*;

use super::Cdf;
use super::order::{Key, Orders, Step, ZeroOrder};
use crate::numeric::network::{self, LISTS as CELLS, Lanes};
use crate::numeric::select::positions;
use crate::numeric::simd::{F32s, Simd, arch, with_simd};
use crate::numeric::slices::PerThread;
use crate::rows::Row;
use crate::{Block, Control, Result, Sets, ensure};

/// Scores sets of `varying` genes, each of which leaves out at least one of those.
pub fn score(
    cdf: &impl Cdf,
    varying: &[bool],
    sets: &Sets,
    block: &Block,
    out: &mut [f32],
    control: &Control,
) -> Result<()> {
    ensure!(
        [cdf.n_genes(), varying.len(), sets.n_genes()] == [block.n_genes(); 3],
        "the model is of other genes than the block"
    );
    ensure!(
        block.row_width(out.len())? == sets.len(),
        "the output is not cells x sets"
    );
    let mut used = Vec::new();
    positions(&sets.used_genes(), |is_used| is_used, &mut used);
    ensure!(
        used.iter().all(|&gene| varying[gene as usize]),
        "a set holds a constant gene"
    );
    let walks = Walks {
        sets,
        used,
        order: ZeroOrder::new(cdf, varying),
    };
    control.plan(block.n_cells());
    if walks.order.n_genes <= usize::from(u16::MAX) {
        walks.score::<u32>(cdf, block, out, control)
    } else {
        walks.score::<u64>(cdf, block, out, control)
    }
}

struct Walks<'a> {
    sets: &'a Sets,
    /// The genes that are in any set.
    used: Vec<u32>,
    order: ZeroOrder,
}

/// Place i from the top, counting from 0, weighs |genes / 2 - i|. Tied genes get their mean weight,
/// which is that of their mean place but for the one step that holds the middle.
struct Middles {
    /// The start plus the end, which no other step shares.
    sums: [f32; CELLS],
    weights: [f32; CELLS],
}

impl Middles {
    fn of(steps: &[Step; CELLS], n_genes: usize) -> Self {
        let weight = |Step { start, end }: Step| {
            let weights = (start..end).map(|at| (n_genes as f64 / 2.0 - f64::from(at)).abs());
            // A set whose only member weighs nothing still has to climb to 1.
            ((weights.sum::<f64>() / f64::from(end - start)) as f32).max(1e-20)
        };
        Self {
            sums: steps.map(|step| (step.start + step.end) as f32),
            weights: steps.map(weight),
        }
    }
}

impl Walks<'_> {
    fn score<K: Key>(
        &self,
        cdf: &impl Cdf,
        block: &Block,
        out: &mut [f32],
        control: &Control,
    ) -> Result<()> {
        let (n_sets, spaces) = (self.sets.len(), PerThread::<(Row, Orders<K>)>::new());
        let tiles = out.par_chunks_mut(CELLS * n_sets).with_max_len(4);
        tiles.enumerate().try_for_each(|(tile, out)| {
            let ((row, orders), n_cells) = (&mut *spaces.mine(), out.len() / n_sets);
            self.order.clear(orders);
            for lane in 0..n_cells {
                block.read(tile * CELLS + lane, row)?;
                self.order.add(cdf, row, lane, orders);
            }
            self.order.finish(&self.used, orders);
            let middles = Middles::of(&orders.middles, self.order.n_genes);
            walk_sets(self, &orders.steps, &middles, out, control)?;
            control.advance(n_cells)
        })
    }
}

#[with_simd(walk_sets = arch())]
#[inline(always)]
fn walk_sets_with<S: Simd, K: Key>(
    simd: S,
    walks: &Walks<'_>,
    steps: &[Lanes<K>],
    middles: &Middles,
    out: &mut [f32],
    control: &Control,
) -> Result<()> {
    let n_sets = walks.sets.len();
    let (mut members, mut weights) = (Vec::new(), Vec::new());
    for set in 0..n_sets {
        let genes = walks.sets.genes(set);
        members.resize(
            members.len().max(network::room(genes.len())),
            Lanes::default(),
        );
        for (member, &gene) in members.iter_mut().zip(genes) {
            *member = steps[gene as usize];
        }
        network::sort(simd, &mut members, genes.len());
        weights.resize(weights.len().max(genes.len()), Lanes::default());
        let scores = walk(
            simd,
            &members[..genes.len()],
            &mut weights,
            middles,
            walks.order.n_genes as f32,
        );
        for (out, score) in out.chunks_exact_mut(n_sets).zip(scores) {
            out[set] = score;
        }
        control.check()?;
    }
    Ok(())
}

/// A number from each of a register's worth of steps.
#[inline(always)]
fn unpack<S: Simd, K: Key>(simd: S, keys: &[K], part: impl Fn(Step) -> u32) -> F32s<S> {
    let mut parts = [0.0; CELLS];
    for lane in 0..F32s::<S>::LANES {
        parts[lane] = part(keys[lane].unpack()) as i32 as f32;
    }
    F32s::load(simd, &parts)
}

/// The largest plus the smallest deviation, from the members' steps in order. `weights` is scratch.
#[inline(always)]
fn walk<S: Simd, K: Key>(
    simd: S,
    steps: &[Lanes<K>],
    weights: &mut [Lanes<f32>],
    middles: &Middles,
    genes: f32,
) -> [f32; CELLS] {
    let (zero, lanes) = (F32s::splat(simd, 0.0), F32s::<S>::LANES);
    // The registers advance together, so that none waits for its own last addition.
    let registers = || (0..CELLS / lanes).map(|register| (register, register * lanes));
    let mut totals = [zero; CELLS];
    for (step, weights) in steps.iter().zip(weights.iter_mut()) {
        for (register, at) in registers() {
            let sum = unpack(simd, &step.0[at..], |step| step.start + step.end);
            totals[register] += F32s::select(
                simd.equal_f32s(sum.lanes, F32s::load(simd, &middles.sums[at..]).lanes),
                F32s::load(simd, &middles.weights[at..]),
                (sum.mul_add(zero.constant(-0.5), zero.constant((genes + 1.0) / 2.0))).abs(),
            );
            totals[register].store(&mut weights.0[at..]);
        }
    }

    // Heights are in units of one miss, and a member's own place is no miss.
    let (misses, mut hits) = (zero.constant(genes - steps.len() as f32), zero);
    let [mut scales, mut heights, mut highest, mut lowest] = [[zero; CELLS]; 4];
    for (register, _) in registers() {
        scales[register] = misses / totals[register];
    }
    for (step, weights) in steps.iter().zip(weights.iter()) {
        hits = hits + 1.0;
        for (register, at) in registers() {
            let start = unpack(simd, &step.0[at..], |step| step.start);
            lowest[register] = lowest[register].min(heights[register] - start);
            heights[register] = F32s::load(simd, &weights.0[at..]).mul_add(scales[register], hits);
            let end = unpack(simd, &step.0[at..], |step| step.end);
            highest[register] = highest[register].max(heights[register] - end);
        }
    }
    let mut scores = [0.0; CELLS];
    for (register, at) in registers() {
        let score = (highest[register] + lowest[register]) / misses;
        (score.max(zero.constant(-1.0)).min(zero.constant(1.0))).store(&mut scores[at..]);
    }
    scores
}
