//! Text as rows of cells, with a block of lines for each thread.
//!
//! `csv_core` reads the fields that are quoted. Any other runs up to the next delimiter or line end.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use rayon::prelude::*;

use super::Row;
use crate::numeric::select::positions;
use crate::numeric::simd::{Simd, arch, with_simd};
use crate::numeric::slices::{count, split};
use crate::{Control, Result, ensure};

#[derive(Clone, Copy)]
pub struct Dialect {
    /// If it is a space, then a run of them counts as one.
    pub delimiter: u8,
    pub quotes: bool,
}

impl Dialect {
    #[inline(always)]
    fn ends_cell(self, byte: u8) -> bool {
        (byte == self.delimiter) | (byte == b'\n') | (byte == b'\r')
    }
}

/// Whole lines that one thread splits.
pub struct Block<'a> {
    text: &'a [u8],
    /// Its place in the whole text.
    start: usize,
    pub most_cells: usize,
}

/// The text, cut at the first line feed after every `length` bytes.
pub fn blocks(text: &[u8], dialect: Dialect, length: usize) -> Vec<Block<'_>> {
    let (mut blocks, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let least = text.len().min(start.saturating_add(length));
        let feed = text[least..].iter().position(|&byte| byte == b'\n');
        let text = &text[start..feed.map_or(text.len(), |at| least + at + 1)];
        blocks.push(Block {
            text,
            start,
            most_cells: 0,
        });
        start += text.len();
    }
    // A last line may have no line end, and one more cell takes up the block's spare bytes.
    (blocks.par_iter_mut())
        .for_each(|block| block.most_cells = count_stops(block.text, dialect) + 2);
    blocks
}

/// Writes the cells' `bytes`, for which the text's length suffices, and their `ends`, one for each
/// of `most_cells`. Gives the rows that are not empty, or `None` if a block ends within quotes.
pub fn split_rows(
    blocks: &[Block],
    dialect: Dialect,
    bytes: &mut [u8],
    ends: &mut [i32],
    control: &Control,
) -> Result<Option<Vec<Row>>> {
    ensure!(i32::try_from(bytes.len()).is_ok(), "the text is over 2 GB");
    let bytes = split(bytes, blocks.iter().map(|block| block.text.len()))?;
    let ends = split(ends, blocks.iter().map(|block| block.most_cells))?;
    let parts: Vec<_> = (blocks, bytes, ends)
        .into_par_iter()
        .map(|(block, bytes, ends)| split_block(block, dialect, bytes, ends, control))
        .collect::<Result<_>>()?;
    let (mut rows, mut first) = (Vec::new(), 0);
    for (block, part) in blocks.iter().zip(parts) {
        let Some(part) = part else {
            return Ok(None);
        };
        rows.extend(
            part.into_iter()
                .map(|[start, width]| [first + start, width]),
        );
        first += block.most_cells;
    }
    Ok(Some(rows))
}

#[with_simd(count_stops = arch())]
#[inline(always)]
fn count_stops_with<S: Simd>(_: S, text: &[u8], dialect: Dialect) -> usize {
    count(text, |byte| dialect.ends_cell(byte)) as usize
}

/// The places of the bytes that would end a cell, were there no quotes.
#[with_simd(stops_in = arch())]
#[inline(always)]
fn stops_in_with<S: Simd>(_: S, text: &[u8], dialect: Dialect, stops: &mut Vec<u32>) {
    positions(text, |byte| dialect.ends_cell(byte), stops);
}

fn split_block(
    block: &Block,
    dialect: Dialect,
    bytes: &mut [u8],
    ends: &mut [i32],
    control: &Control,
) -> Result<Option<Vec<Row>>> {
    /// Bytes that are searched at a time.
    const WINDOW: usize = 1 << 14;
    let mut reader = ReaderBuilder::new().delimiter(dialect.delimiter).build();
    let (text, spaced) = (block.text, dialect.delimiter == b' ');
    let (mut start, mut written, mut stops) = (0, 0, Vec::new());
    let (mut rows, mut cells, mut row_start) = (Vec::new(), 0, 0);
    for first in (0..=text.len()).step_by(WINDOW) {
        control.check()?;
        let window = &text[first..text.len().min(first + WINDOW)];
        stops_in(window, dialect, &mut stops);
        if window.len() < WINDOW {
            stops.push(window.len() as u32); // The last line may lack its end.
        }
        for &stop in &stops {
            let stop = first + stop as usize;
            if stop < start {
                continue;
            }
            let mut ends_row = text.get(stop) != Some(&dialect.delimiter);
            // People type a space after a comma, and the quote that follows still opens a field.
            let unspaced = stop - after(&text[start..stop], |byte| byte == b' ').len();
            let is_cell = if dialect.quotes && text.get(unspaced) == Some(&b'"') {
                let field = read_quoted(&mut reader, &text[unspaced..], &mut bytes[written..]);
                let Some((read, length, is_last)) = field else {
                    return Ok(None);
                };
                (start, written, ends_row) = (unspaced + read, written + length, is_last);
                true
            } else {
                let length = stop - start;
                copy(&text[start..], length, &mut bytes[written..]);
                (start, written) = (stop + 1, written + length);
                length > 0 || !(spaced || (ends_row && cells == row_start))
            };
            if is_cell {
                ends[cells] = (block.start + written) as i32;
                cells += 1;
            }
            if ends_row && cells > row_start {
                rows.push([row_start, cells - row_start]);
                row_start = cells;
            }
        }
    }
    ends[cells..].fill((block.start + text.len()) as i32);
    Ok(Some(rows))
}

/// The bytes read and written, and whether the row ends; or nothing if the quote stays open.
fn read_quoted(reader: &mut Reader, text: &[u8], out: &mut [u8]) -> Option<(usize, usize, bool)> {
    let (mut found, read, length) = reader.read_field(text, out);
    if found == ReadFieldResult::InputEmpty {
        // The last line may lack its end. Only an open quote takes one in.
        found = reader.read_field(b"\n", &mut [0]).0;
    }
    match found {
        ReadFieldResult::Field { record_end } => Some((read, length, record_end)),
        _ => None,
    }
}

/// Copies `length` bytes, and perhaps some more: a fixed number of them takes one instruction.
#[inline(always)]
fn copy(from: &[u8], length: usize, to: &mut [u8]) {
    match (from.first_chunk::<32>(), to.first_chunk_mut()) {
        (Some(from), Some(to)) if length <= from.len() => *to = *from,
        _ => copy_long(&from[..length], to),
    }
}

/// Inlined, this would make a call of the short copy too.
#[inline(never)]
fn copy_long(from: &[u8], to: &mut [u8]) {
    to[..from.len()].copy_from_slice(from);
}

fn after(text: &[u8], skipped: impl Fn(u8) -> bool) -> &[u8] {
    &text[text.iter().take_while(|&&byte| skipped(byte)).count()..]
}
