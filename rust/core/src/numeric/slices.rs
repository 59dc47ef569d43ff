//! Storage for vector kernels.

use std::ops::{Add, Deref, DerefMut, Sub};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The `f64`s of one cache line, and of the widest register.
pub const LINE: usize = 8;

/// Zeroed `f64`s that start on a cache line; a load across two lines takes twice as long.
#[derive(Default)]
pub struct Aligned {
    storage: Vec<f64>,
    start: usize,
}

impl Aligned {
    pub fn zeros(len: usize) -> Self {
        let mut zeros = Self::default();
        zeros.reset(len);
        zeros
    }

    /// Becomes `len` zeros, in the same allocation where it is large enough.
    pub fn reset(&mut self, len: usize) {
        self.storage.clear();
        self.storage.resize(len + LINE, 0.0);
        self.start = self
            .storage
            .as_ptr()
            .align_offset(LINE * size_of::<f64>())
            .min(LINE);
        self.storage.truncate(self.start + len);
    }
}

impl Deref for Aligned {
    type Target = [f64];
    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.storage[self.start..]
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.storage[self.start..]
    }
}

/// Scratch space for each thread of the pool. Rayon's `init` would make it afresh for each task.
pub struct PerThread<T>(Vec<Mutex<T>>);

impl<T: Default> PerThread<T> {
    #[expect(clippy::new_without_default, reason = "it belongs to the current pool")]
    pub fn new() -> Self {
        Self(
            (0..rayon::current_num_threads())
                .map(|_| Mutex::default())
                .collect(),
        )
    }

    /// While this is held, the task must start no parallel work.
    pub fn mine(&self) -> MutexGuard<'_, T> {
        let slot = &self.0[rayon::current_thread_index().unwrap_or(0)];
        slot.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Cuts `values` into consecutive pieces of these lengths, which must add up to its own.
pub fn split<T>(
    mut values: &mut [T],
    lengths: impl Iterator<Item = usize>,
) -> crate::Result<Vec<&mut [T]>> {
    let pieces: Option<Vec<_>> = lengths.map(|len| values.split_off_mut(..len)).collect();
    pieces
        .filter(|_| values.is_empty())
        .ok_or_else(|| crate::Error::Input("an array has the wrong length".into()))
}

/// Unlike `Iterator::any`, this has no early exit, and so becomes vector instructions.
#[inline(always)]
pub fn count<T: Copy>(values: &[T], holds: impl Fn(T) -> bool) -> u32 {
    let mut total = 0;
    for &value in values {
        total += u32::from(holds(value));
    }
    total
}

#[inline(always)]
pub fn add_into(total: &mut [f64], part: &[f64]) {
    for (total, part) in total.iter_mut().zip(part) {
        *total += part;
    }
}

/// Rounds terms to a grid on which their sums are exact, and so the same in any order.
#[derive(Clone, Copy)]
pub struct ExactGrid {
    shift: f64,
}

impl ExactGrid {
    /// The finest grid for sums whose size stays below `largest_sum`.
    pub fn new(largest_sum: f64) -> Self {
        Self {
            shift: 3.0 * largest_sum.max(1e-200).log2().ceil().exp2(),
        }
    }

    #[inline(always)]
    pub fn round<T: Add<f64, Output = T> + Sub<f64, Output = T>>(self, term: T) -> T {
        (term + self.shift) - self.shift
    }

    /// The grid for what `round` leaves over of `n_terms` terms.
    pub fn of_remainders(self, n_terms: f64) -> Self {
        Self::new(self.shift * f64::EPSILON * n_terms)
    }
}
