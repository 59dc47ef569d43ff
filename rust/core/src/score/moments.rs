//! The first summaries of a block: what scale it is on, and each gene's moments.
//!
//! The survey counts the values of each kind, from which Python tells counts from logs. The moments
//! are each gene's sums of x and of x^2, from which its mean and variance follow.

use crate::numeric::simd::{F64s, Simd, arch, with_simd};
use crate::numeric::slices::{ExactGrid, count};
use crate::rows::Row;
use crate::{Block, Control, Result};

/// The values above which a survey counts.
#[derive(Clone, Copy)]
pub struct Limits {
    pub near_large: f64,
    pub large: f64,
}

/// Of one cell's values, with 0 taken as one of them for the extremes.
#[derive(Clone, Copy, Default)]
pub struct CellSurvey {
    pub total: f64,
    pub lowest: f64,
    pub highest: f64,
    pub nonzero: u32,
    pub negative: u32,
    pub fractional: u32,
    /// Those between the two limits.
    pub near_large: u32,
    pub large: u32,
}

pub struct Survey {
    pub cells: Vec<CellSurvey>,
    /// Each gene's number of cells in which it is not 0.
    pub detected: Vec<u32>,
}

pub fn survey(block: &Block, limits: Limits, control: &Control) -> Result<Survey> {
    let empty = || Survey {
        cells: Vec::new(),
        detected: vec![0; block.n_genes()],
    };
    let parts = block.fold_rows(control, empty, |part, _, row| {
        part.cells.push(describe(&row.values, limits));
        let detected = &mut part.detected[..];
        (row.genes.iter()).for_each(|&gene| detected[gene as usize] += 1);
    })?;
    let mut whole = empty();
    for part in parts {
        whole.cells.extend(part.cells);
        (whole.detected.iter_mut().zip(part.detected)).for_each(|(total, part)| *total += part);
    }
    Ok(whole)
}

#[with_simd(describe = arch())]
#[inline(always)]
pub(crate) fn describe_with<S: Simd>(simd: S, values: &[f64], limits: Limits) -> CellSurvey {
    let (mut lowest, mut highest) = (F64s::splat(simd, 0.0), F64s::splat(simd, 0.0));
    for chunk in values.chunks(F64s::<S>::LANES) {
        let chunk = F64s::load_padded(simd, chunk);
        (lowest, highest) = (lowest.min(chunk), highest.max(chunk));
    }
    let mut cell = CellSurvey {
        total: F64s::total(simd, values),
        lowest: simd.reduce_min_f64s(lowest.lanes),
        highest: simd.reduce_max_f64s(highest.lanes),
        nonzero: values.len() as u32,
        fractional: count(values, |value| value.trunc() != value),
        ..CellSurvey::default()
    };
    if cell.lowest < 0.0 {
        cell.negative = count(values, |value| value < 0.0);
    }
    if cell.highest > limits.near_large {
        cell.large = count(values, |value| value > limits.large);
        cell.near_large = count(values, |value| value > limits.near_large) - cell.large;
    }
    cell
}

/// Of a gene's non-zero values. Each sum is a coarse part and the rest.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct GeneSums {
    pub sum: f64,
    pub squares: f64,
    pub sum_rest: f64,
    pub squares_rest: f64,
    pub detected: f64,
    pub lowest: f64,
    pub highest: f64,
}

impl GeneSums {
    const EMPTY: Self = Self {
        sum: 0.0,
        squares: 0.0,
        sum_rest: 0.0,
        squares_rest: 0.0,
        detected: 0.0,
        lowest: f64::INFINITY,
        highest: f64::NEG_INFINITY,
    };

    #[inline(always)]
    fn add(&mut self, other: Self) {
        self.sum += other.sum;
        self.squares += other.squares;
        self.sum_rest += other.sum_rest;
        self.squares_rest += other.squares_rest;
        self.detected += other.detected;
        // Comparisons, as `min` and `max` spend time on NaN.
        self.lowest = if other.lowest < self.lowest {
            other.lowest
        } else {
            self.lowest
        };
        self.highest = if other.highest > self.highest {
            other.highest
        } else {
            self.highest
        };
    }
}

/// The sums are exact, so they are the same however cells are split into blocks. That needs the
/// number of cells in all blocks, and a bound on the size of any value.
pub fn moments(
    block: &Block,
    all_cells: f64,
    bound: f64,
    control: &Control,
) -> Result<Vec<GeneSums>> {
    let coarse = [bound, bound * bound].map(|term| ExactGrid::new(2.0 * all_cells * term));
    let fine = coarse.map(|grid| grid.of_remainders(all_cells));
    let empty = || vec![GeneSums::EMPTY; block.n_genes()];
    let parts = block.fold_rows(control, empty, |genes, _, row| {
        add_cell(row, [coarse, fine], genes)
    })?;
    let total = parts.into_iter().reduce(|mut total, part| {
        total
            .iter_mut()
            .zip(part)
            .for_each(|(total, part)| total.add(part));
        total
    });
    Ok(total.unwrap_or_else(empty))
}

#[with_simd(add_cell = arch())]
#[inline(always)]
fn add_cell_with<S: Simd>(_: S, row: &Row, grids: [[ExactGrid; 2]; 2], genes: &mut [GeneSums]) {
    const BATCH: usize = 128;
    let ([coarse, fine], mut parts) = (grids, [[0.0; 4]; BATCH]);
    for (places, values) in row.genes.chunks(BATCH).zip(row.values.chunks(BATCH)) {
        // The additions are in a loop of their own, so that many can wait for memory at once.
        for (parts, &value) in parts.iter_mut().zip(values) {
            let (square, high) = (value * value, coarse[0].round(value));
            let high_square = coarse[1].round(square);
            let rests = [
                fine[0].round(value - high),
                fine[1].round(square - high_square),
            ];
            *parts = [high, high_square, rests[0], rests[1]];
        }
        for ((&gene, &value), &parts) in places.iter().zip(values).zip(&parts) {
            let [sum, squares, sum_rest, squares_rest] = parts;
            genes[gene as usize].add(GeneSums {
                sum,
                squares,
                sum_rest,
                squares_rest,
                detected: 1.0,
                lowest: value,
                highest: value,
            });
        }
    }
}
