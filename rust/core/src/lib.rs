//! The mathematics of gsakit.
//!
//! Functions here run on the rayon pool that they are called from, and give the same bits for any
//! number of threads.

pub mod autocorrelation;
pub mod blocks;
pub mod columns;
pub mod compare;
pub mod control;
pub mod counts;
pub mod enrich;
pub mod error;
pub mod inflate;
pub mod names;
pub mod numeric;
pub mod panels;
pub mod rows;
pub mod score;
pub mod sets;
pub mod text;

pub use blocks::Block;
pub use control::Control;
pub use error::{Error, Result};
pub use sets::Sets;
