//! Unpacking the chunks of an HDF5 array on every thread. HDF5 itself does one at a time.

use flate2::{Decompress, FlushDecompress, Status};
use rayon::prelude::*;

use crate::{Control, Result, ensure};

/// Gives each zlib stream an equal share of `out`, and tells whether all were whole and filled it.
pub fn inflate(chunks: &[&[u8]], out: &mut [u8], control: &Control) -> Result<bool> {
    let length = out.len().checked_div(chunks.len()).unwrap_or(0);
    ensure!(
        length > 0 && out.len() == length * chunks.len(),
        "there must be equal room for each chunk"
    );
    let is_whole = out.par_chunks_mut(length).zip(chunks).all(|(out, chunk)| {
        let mut stream = Decompress::new(true);
        let status = stream.decompress(chunk, out, FlushDecompress::Finish);
        matches!(status, Ok(Status::StreamEnd))
            && stream.total_out() == length as u64
            && control.check().is_ok()
    });
    control.check().map(|()| is_whole)
}
