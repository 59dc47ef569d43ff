//! Polynomial interpolation between evenly spaced nodes.

use super::BATCH;
use crate::numeric::simd::{Simd, prefetch_at};
use crate::numeric::slices::ExactGrid;
use crate::numeric::strip::{Strip, dot};

pub const STENCIL: usize = 8;

/// Row k has the coefficient of t^k in each node's Lagrange polynomial, with t = 0 at the middle.
const LAGRANGE: [[f64; STENCIL]; STENCIL] = {
    let mut table = [[0.0; STENCIL]; STENCIL];
    let mut node = 0;
    while node < STENCIL {
        table[0][node] = 1.0;
        let mut other = 0;
        while other < STENCIL {
            let mut power = if other == node { 0 } else { STENCIL };
            while power > 0 {
                power -= 1;
                let lower = if power > 0 {
                    table[power - 1][node]
                } else {
                    0.0
                };
                table[power][node] = (lower - (other as f64 - 3.5) * table[power][node])
                    / (node as f64 - other as f64);
            }
            other += 1;
        }
        node += 1;
    }
    table
};

/// The nodes around each of some places, and their weights.
///
/// From a value to its result is a long chain of steps that wait for each other. So each step is
/// taken for a whole batch, which keeps the processor busy.
pub struct Stencils {
    /// Far from the nodes, on either side, this is past the end of any list.
    firsts: [usize; BATCH],
    weights: [[f64; STENCIL]; BATCH],
}

impl Default for Stencils {
    fn default() -> Self {
        Self {
            firsts: [0; BATCH],
            weights: [[0.0; STENCIL]; BATCH],
        }
    }
}

impl Stencils {
    /// Takes the first `len` places, and starts to fetch the `nodes` of each from memory.
    #[inline(always)]
    pub fn fill<'a, S: Simd>(
        &mut self,
        simd: S,
        places: &[f64; BATCH],
        len: usize,
        nodes: impl Fn(usize) -> &'a [f64],
    ) {
        /// Adding it rounds a float to a whole number, which is then its low bits.
        const ROUNDER: f64 = (3u64 << 51) as f64;
        let mut past_middles = [0.0; BATCH];
        for at in 0..BATCH {
            let below = places[at] - 0.5 + ROUNDER;
            self.firsts[at] = below.to_bits().wrapping_sub(ROUNDER.to_bits() + 3) as usize;
            past_middles[at] = places[at] - 0.5 - (below - ROUNDER);
        }
        for at in 0..len.min(BATCH) {
            // The two ends mostly lie in different cache lines.
            prefetch_at(nodes(at), self.firsts[at]);
            prefetch_at(nodes(at), self.firsts[at].wrapping_add(STENCIL - 1));
            Strip::polynomial(simd, &LAGRANGE, past_middles[at]).store(&mut self.weights[at]);
        }
    }

    /// Nothing if the place is too near an end of the nodes, or beyond.
    #[inline(always)]
    pub fn interpolate<S: Simd>(&self, simd: S, at: usize, nodes: &[f64]) -> Option<f64> {
        let near = nodes.get(self.firsts[at]..)?.first_chunk::<STENCIL>()?;
        Some(dot(simd, near, &self.weights[at]))
    }

    /// Adds the weights of a place to its nodes.
    #[inline(always)]
    pub fn spread<S: Simd>(&self, simd: S, at: usize, exact: ExactGrid, nodes: &mut [f64]) {
        if let Some(near) = (nodes.get_mut(self.firsts[at]..)).filter(|near| near.len() >= STENCIL)
        {
            let weights = Strip::<S, STENCIL>::load(simd, &self.weights[at]);
            weights.on_grid(exact).add_scaled_to(1.0, near);
        }
    }
}
