//! A fixed number of `f64`s, held in as many registers as that takes.

use super::simd::{F64s, Simd};
use super::slices::ExactGrid;

/// `WIDTH` is a multiple of the widest register's 8 lanes.
#[derive(Clone, Copy)]
pub struct Strip<S: Simd, const WIDTH: usize> {
    // An array's length cannot depend on `S`; the compiler drops the unused tail.
    registers: [F64s<S>; WIDTH],
    simd: S,
}

impl<S: Simd, const WIDTH: usize> Strip<S, WIDTH> {
    const LANES: usize = F64s::<S>::LANES;
    const USED: usize = WIDTH / Self::LANES;

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self {
            registers: [F64s::splat(simd, value); WIDTH],
            simd,
        }
    }

    #[inline(always)]
    pub fn load(simd: S, values: &[f64]) -> Self {
        let (mut strip, values) = (Self::splat(simd, 0.0), &values[..WIDTH]);
        for register in 0..Self::USED {
            strip.registers[register] = F64s::load(simd, &values[register * Self::LANES..]);
        }
        strip
    }

    #[inline(always)]
    pub fn store(&self, values: &mut [f64]) {
        let values = &mut values[..WIDTH];
        for register in 0..Self::USED {
            self.registers[register].store(&mut values[register * Self::LANES..]);
        }
    }

    /// `self += factor * values`.
    #[inline(always)]
    pub fn add_scaled(&mut self, factor: f64, values: &[f64]) {
        let (factor, values) = (F64s::splat(self.simd, factor), &values[..WIDTH]);
        for register in 0..Self::USED {
            let loaded = F64s::load(self.simd, &values[register * Self::LANES..]);
            self.registers[register] = loaded.mul_add(factor, self.registers[register]);
        }
    }

    /// `self += left * right`, lane by lane.
    #[inline(always)]
    pub fn add_products(&mut self, left: &[f64], right: &[f64]) {
        let (left, right) = (Self::load(self.simd, left), Self::load(self.simd, right));
        for at in 0..Self::USED {
            self.registers[at] =
                left.registers[at].mul_add(right.registers[at], self.registers[at]);
        }
    }

    /// A polynomial in each lane. Row k has the coefficients of `x` to the power k, and `N` is even.
    #[inline(always)]
    pub fn polynomial<const N: usize>(simd: S, rows: &[[f64; WIDTH]; N], x: f64) -> Self {
        // The even and the odd powers are summed apart, which halves the wait.
        let (square, x) = (F64s::splat(simd, x * x), F64s::splat(simd, x));
        let (last, pairs) = rows.as_chunks::<2>().0.split_last().expect("two rows");
        let (mut even, mut odd) = (Self::load(simd, &last[0]), Self::load(simd, &last[1]));
        for pair in pairs.iter().rev() {
            for (sum, row) in [(&mut even, &pair[0]), (&mut odd, &pair[1])] {
                let row = Self::load(simd, row);
                for at in 0..Self::USED {
                    sum.registers[at] = sum.registers[at].mul_add(square, row.registers[at]);
                }
            }
        }
        for at in 0..Self::USED {
            even.registers[at] = odd.registers[at].mul_add(x, even.registers[at]);
        }
        even
    }

    /// Each value, rounded to the grid.
    #[inline(always)]
    pub fn on_grid(mut self, grid: ExactGrid) -> Self {
        for register in &mut self.registers[..Self::USED] {
            *register = grid.round(*register);
        }
        self
    }

    /// The sum over `at` of `factor(at) * table[rows[at] * stride]`.
    #[inline(always)]
    pub fn sum_of(
        simd: S,
        table: &[[f64; WIDTH]],
        stride: usize,
        rows: &[impl Copy + Into<u32>],
        factor: impl Fn(usize) -> f64,
    ) -> Self {
        // Two sums, so that each addition need not wait for the last.
        let (mut even, mut odd) = (Self::splat(simd, 0.0), Self::splat(simd, 0.0));
        let (pairs, last) = rows.as_chunks::<2>();
        for (pair, &[first, second]) in pairs.iter().enumerate() {
            even.add_scaled(factor(2 * pair), &table[first.into() as usize * stride]);
            odd.add_scaled(
                factor(2 * pair + 1),
                &table[second.into() as usize * stride],
            );
        }
        if let &[row] = last {
            even.add_scaled(factor(rows.len() - 1), &table[row.into() as usize * stride]);
        }
        for register in 0..Self::USED {
            even.registers[register] += odd.registers[register];
        }
        even
    }

    /// `values += factor * self`.
    #[inline(always)]
    pub fn add_scaled_to(&self, factor: f64, values: &mut [f64]) {
        let (factor, values) = (F64s::splat(self.simd, factor), &mut values[..WIDTH]);
        for register in 0..Self::USED {
            let lanes = &mut values[register * Self::LANES..];
            self.registers[register]
                .mul_add(factor, F64s::load(self.simd, lanes))
                .store(lanes);
        }
    }
}

/// The dot product of slices whose length is a multiple of 8.
#[inline(always)]
pub fn dot<S: Simd>(simd: S, left: &[f64], right: &[f64]) -> f64 {
    let mut sum = F64s::splat(simd, 0.0);
    for (left, right) in left
        .chunks_exact(F64s::<S>::LANES)
        .zip(right.chunks_exact(F64s::<S>::LANES))
    {
        sum = F64s::load(simd, left).mul_add(F64s::load(simd, right), sum);
    }
    sum.sum()
}

/// `total += factor * part`, for slices whose length is a multiple of 8.
#[inline(always)]
pub fn add_scaled<S: Simd>(simd: S, total: &mut [f64], factor: f64, part: &[f64]) {
    let factor = F64s::splat(simd, factor);
    for (total, part) in total
        .chunks_exact_mut(F64s::<S>::LANES)
        .zip(part.chunks_exact(F64s::<S>::LANES))
    {
        F64s::load(simd, part)
            .mul_add(factor, F64s::load(simd, total))
            .store(total);
    }
}
