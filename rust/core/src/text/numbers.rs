//! Cells as a matrix of numbers.

use lexical_core::FromLexical;
use ndarray::{ArrayViewMut1, ArrayViewMut2, Axis, parallel::prelude::*};
use rayon::prelude::*;

use super::Row;
use crate::{Control, Result, ensure};

/// Rows that are turned into numbers together, so that each column is written in whole cache lines.
const ROWS_A_TILE: usize = 32;

/// Cell i is `bytes[offsets[i]..offsets[i + 1]]`. Some cells are padding, and in no row.
pub struct Cells<'a> {
    pub bytes: &'a [u8],
    pub offsets: &'a [i32],
}

/// Fills `values` (rows x `columns`), and tells whether every cell is a plain number.
///
/// `missing` is the value of a cell that is one of the `words`, or is past a short row's end.
pub fn parse_numbers<T: FromLexical + Copy + Send + Sync>(
    cells: &Cells,
    rows: &[Row],
    columns: &[usize],
    (missing, words): (Option<T>, &[String]),
    mut values: ArrayViewMut2<T>,
    control: &Control,
) -> Result<bool> {
    ensure!(
        values.dim() == (rows.len(), columns.len()),
        "there must be a value for each cell"
    );
    let fill = |mut values: ArrayViewMut1<T>, &[start, width]: &Row| {
        let offsets = cells.offsets.get(start..=start + width)?;
        for (value, &column) in values.iter_mut().zip(columns) {
            *value = match offsets.get(column..column + 2) {
                Some(span) => {
                    let cell = cells.bytes.get(span[0] as usize..span[1] as usize)?;
                    (lexical_core::parse(cell).ok())
                        .or_else(|| spaced_or_missing(cell, missing?, words))?
                }
                None => missing?,
            };
        }
        Some(())
    };
    let is_plain = (values
        .axis_chunks_iter_mut(Axis(0), ROWS_A_TILE)
        .into_par_iter())
    .zip(rows.par_chunks(ROWS_A_TILE))
    .all(|(mut tile, rows)| {
        let mut parts = tile.rows_mut().into_iter().zip(rows);
        control.check().is_ok() && parts.all(|(values, row)| fill(values, row).is_some())
    });
    control.check().map(|()| is_plain)
}

#[inline(never)]
fn spaced_or_missing<T: FromLexical>(cell: &[u8], missing: T, words: &[String]) -> Option<T> {
    let word = str::from_utf8(cell).ok()?.trim();
    let is_missing = words.iter().any(|each| each == word);
    (is_missing.then_some(missing)).or_else(|| lexical_core::parse(word.as_bytes()).ok())
}
