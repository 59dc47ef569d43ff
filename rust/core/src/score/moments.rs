//! The first summaries of a block: what scale it is on, and each gene's moments.

use crate::numeric::simd::{F64s, Simd, arch, with_simd};
use crate::numeric::slices::{ExactGrid, count};
use crate::{Block, Control, Result};

/// For each cell: its total, its lowest and highest value (taking 0 as one), and how many of its
/// values are not whole numbers.
pub fn survey(block: &Block, control: &Control) -> Result<Vec<[f64; 4]>> {
    let mut cells = vec![[0.0; 4]; block.n_cells()];
    block.map_rows(&mut cells, control, |row, out| {
        out[0] = describe(&row.values)
    })?;
    Ok(cells)
}

#[with_simd(describe = arch())]
#[inline(always)]
fn describe_with<S: Simd>(simd: S, values: &[f64]) -> [f64; 4] {
    let (mut lowest, mut highest) = (F64s::splat(simd, 0.0), F64s::splat(simd, 0.0));
    for chunk in values.chunks(F64s::<S>::LANES) {
        let chunk = F64s::load_padded(simd, chunk);
        (lowest, highest) = (lowest.min(chunk), highest.max(chunk));
    }
    let fractions = count(values, |value| value.trunc() != value);
    let (lowest, highest) = (
        simd.reduce_min_f64s(lowest.lanes),
        simd.reduce_max_f64s(highest.lanes),
    );
    [
        F64s::total(simd, values),
        lowest,
        highest,
        f64::from(fractions),
    ]
}

/// Of a gene's non-zero values: the sum and the sum of squares, each as a coarse and a fine part;
/// the count; the lowest and the highest.
pub type Moments = [f64; 7];

/// The sums are exact, so they are the same however cells are split into blocks. That needs the
/// number of cells in all blocks, and a bound on the size of any value.
pub fn moments(
    block: &Block,
    all_cells: f64,
    bound: f64,
    control: &Control,
) -> Result<Vec<Moments>> {
    let coarse = [bound, bound * bound].map(|term| ExactGrid::new(2.0 * all_cells * term));
    let fine = coarse.map(|grid| grid.of_remainders(all_cells));
    let empty =
        || vec![[0.0, 0.0, 0.0, 0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY]; block.n_genes()];
    let merge = |total: &mut Moments, part: Moments| {
        (0..5).for_each(|field| total[field] += part[field]);
        total[5] = if part[5] < total[5] {
            part[5]
        } else {
            total[5]
        };
        total[6] = if part[6] > total[6] {
            part[6]
        } else {
            total[6]
        };
    };
    let parts = block.fold_rows(control, empty, |genes, _, row| {
        for (gene, value) in row.iter() {
            let terms = [value, value * value];
            let high = [0, 1].map(|power| coarse[power].round(terms[power]));
            let low = [0, 1].map(|power| fine[power].round(terms[power] - high[power]));
            merge(
                &mut genes[gene],
                [high[0], high[1], low[0], low[1], 1.0, value, value],
            );
        }
    })?;
    let total = parts.into_iter().reduce(|mut total, part| {
        total
            .iter_mut()
            .zip(part)
            .for_each(|(total, part)| merge(total, part));
        total
    });
    Ok(total.unwrap_or_else(empty))
}
