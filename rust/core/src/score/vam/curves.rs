//! A function of the distance for each set, tabulated at evenly spaced log distances. Looking one up
//! takes a few instructions, where an incomplete gamma function takes hundreds.

use crate::numeric::simd::{F32s, F64s, Simd, arch, with_simd};
use crate::{Result, ensure};

pub const CDF_NODES: usize = 128;
/// Sets looked up at a time.
const BATCH: usize = 256;

/// The log distances of a curve's first and last node.
#[derive(Clone, Copy)]
pub struct Ends {
    pub first: f64,
    pub last: f64,
}

pub struct Curves<'a> {
    starts: Vec<f64>,
    nodes_per_log: Vec<f64>,
    /// For logits: the probability at the first node.
    first_probabilities: Vec<f32>,
    /// For logits: the slope of the log probability, which is a straight line before the first node.
    first_slopes: Vec<f32>,
    nodes: &'a [f32],
    n_nodes: usize,
}

impl<'a> Curves<'a> {
    /// `nodes` has a row of values for each set.
    pub fn new(ends: &[Ends], nodes: &'a [f32]) -> Result<Self> {
        let n_nodes = nodes.len() / ends.len().max(1);
        ensure!(
            n_nodes >= 4 && nodes.len() == n_nodes * ends.len(),
            "there must be a row of nodes for each set"
        );
        let log_probability = |logit: f32| -(-f64::from(logit)).exp().ln_1p();
        let first_slope = |row: &[f32]| (log_probability(row[1]) - log_probability(row[0])) as f32;
        Ok(Self {
            first_slopes: nodes.chunks(n_nodes).map(first_slope).collect(),
            first_probabilities: (nodes.chunks(n_nodes))
                .map(|row| log_probability(row[0]).exp() as f32)
                .collect(),
            starts: ends.iter().map(|ends| ends.first).collect(),
            nodes_per_log: ends
                .iter()
                .map(|ends| (n_nodes - 1) as f64 / (ends.last - ends.first))
                .collect(),
            nodes,
            n_nodes,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.starts.len()
    }

    /// For nodes that are logits: the probabilities, by cubic interpolation; 0 at no distance.
    pub fn probabilities(&self, distances: &[f64], out: &mut [f32]) {
        probabilities(self, distances, out);
    }

    /// The value of the last node at or below each distance.
    pub fn steps(&self, distances: &[f64], out: &mut [f32]) {
        steps(self, distances, out);
    }

    /// Where a batch of distances lie, in nodes.
    #[inline(always)]
    fn places<S: Simd>(&self, simd: S, first: usize, distances: &[f64]) -> [f32; BATCH] {
        let mut places = [0.0; BATCH];
        for at in (0..distances.len()).step_by(F64s::<S>::LANES) {
            let logs = F64s::load_padded(simd, &distances[at..])
                .max(F64s::splat(simd, f64::MIN_POSITIVE))
                .ln();
            let past_start = logs - F64s::load_padded(simd, &self.starts[first + at..]);
            (past_start * F64s::load_padded(simd, &self.nodes_per_log[first + at..]))
                .store(&mut places[at..]);
        }
        let mut narrow = [0.0; BATCH];
        for (narrow, place) in narrow.iter_mut().zip(&places) {
            *narrow = *place as f32;
        }
        narrow
    }
}

#[with_simd(steps = arch())]
#[inline(always)]
fn steps_with<S: Simd>(simd: S, curves: &Curves<'_>, distances: &[f64], out: &mut [f32]) {
    let last = i32::try_from(curves.n_nodes - 1).unwrap_or(i32::MAX);
    for (batch, (distances, out)) in distances
        .chunks(BATCH)
        .zip(out.chunks_mut(BATCH))
        .enumerate()
    {
        let places = curves.places(simd, batch * BATCH, distances);
        // The look-ups are in a loop of their own, so that many can wait for memory at once.
        let mut entries = [0; BATCH];
        for (set, (entry, place)) in entries.iter_mut().zip(places).enumerate() {
            *entry = set * curves.n_nodes + (place as i32).clamp(0, last) as usize;
        }
        let nodes = &curves.nodes[batch * BATCH * curves.n_nodes..];
        for (out, &entry) in out.iter_mut().zip(&entries) {
            *out = nodes[entry];
        }
    }
}

#[with_simd(probabilities = arch())]
#[inline(always)]
fn probabilities_with<S: Simd>(simd: S, curves: &Curves<'_>, distances: &[f64], out: &mut [f32]) {
    /// Adding it rounds a small float to a whole number, which is then its low bits.
    const ROUNDER: f32 = (1 << 23) as f32;
    let lanes = F32s::<S>::LANES;
    let zero = F32s::splat(simd, 0.0);
    let (mut firsts, mut stencils) = ([0f32; BATCH], [[0f32; 4]; BATCH]);
    let (mut columns, mut exponents) = ([[0f32; BATCH]; 4], [0f32; BATCH]);
    for (batch, (distances, out)) in distances
        .chunks(BATCH)
        .zip(out.chunks_mut(BATCH))
        .enumerate()
    {
        let places = curves.places(simd, batch * BATCH, distances);
        for (places, firsts) in places
            .chunks_exact(lanes)
            .zip(firsts.chunks_exact_mut(lanes))
        {
            let first = (F32s::load(simd, places) - 1.5)
                .max(zero)
                .min(zero.constant((curves.n_nodes - 4) as f32));
            (first + ROUNDER).store(firsts);
        }
        let rows = curves.nodes[batch * BATCH * curves.n_nodes..].chunks_exact(curves.n_nodes);
        for ((row, first), stencil) in rows.zip(&firsts).zip(&mut stencils) {
            stencil.copy_from_slice(&row[(first.to_bits() - ROUNDER.to_bits()) as usize..][..4]);
        }
        for (set, stencil) in stencils[..out.len()].iter().enumerate() {
            [
                columns[0][set],
                columns[1][set],
                columns[2][set],
                columns[3][set],
            ] = *stencil;
        }
        // Short loops let the processor work on many sets at once.
        for at in (0..out.len()).step_by(lanes) {
            let (a, b) = (
                F32s::load(simd, &columns[0][at..]),
                F32s::load(simd, &columns[1][at..]),
            );
            let (c, d) = (
                F32s::load(simd, &columns[2][at..]),
                F32s::load(simd, &columns[3][at..]),
            );
            let place =
                F32s::load(simd, &places[at..]) - (F32s::load(simd, &firsts[at..]) - ROUNDER);
            let inside = place.min(zero.constant(3.0));
            let (rise, bend, twist) = (b - a, (c - b) - (b - a), (d - a) - (c - b) * 3.0);
            let cubic = twist
                .mul_add((inside - 2.0) * (1.0 / 3.0), bend)
                .mul_add((inside - 1.0) * 0.5, rise);
            let slope = F32s::load_padded(simd, &curves.first_slopes[batch * BATCH + at..]);
            F32s::select(
                place.less_than(zero),
                place * slope,
                cubic.mul_add(inside, a),
            )
            .store(&mut exponents[at..]);
        }
        for (at, out) in (0..BATCH).step_by(lanes).zip(out.chunks_mut(lanes)) {
            let power = F32s::load(simd, &exponents[at..]).exp();
            let first = F32s::load_padded(simd, &curves.first_probabilities[batch * BATCH + at..]);
            let is_before = F32s::load(simd, &places[at..]).less_than(zero);
            F32s::select(is_before, power * first, power / (power + 1.0)).store_clipped(out);
        }
        for (out, &distance) in out.iter_mut().zip(distances) {
            *out = if distance > 0.0 { *out } else { 0.0 };
        }
    }
}
