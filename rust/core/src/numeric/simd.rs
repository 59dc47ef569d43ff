//! Vector instructions, chosen when the program runs.
//!
//! A kernel is generic over `S: Simd` and marked `#[with_simd(name = arch())]`, which defines
//! `name` to call it with the best instructions. Only inlined code uses them, so a kernel and all
//! that it calls are `#[inline(always)]`.

use std::ops::{Add, AddAssign, Div, Mul, Sub};
use std::sync::LazyLock;

use pulp::Arch;
pub use pulp::Simd;
pub use pulp_macro::with_simd;

static ARCH: LazyLock<Arch> = LazyLock::new(|| match std::env::var("GSAKIT_SIMD").as_deref() {
    Ok("portable") => Arch::Scalar,
    #[cfg(target_arch = "x86_64")]
    Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
    _ => Arch::new(),
});

/// The widest instructions that this processor has, unless `GSAKIT_SIMD` asks for fewer.
pub fn arch() -> Arch {
    *ARCH
}

/// Starts to bring `values` into the cache, on the processors that have a safe way to ask.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V1::try_new() {
        for line in values.chunks(64 / size_of::<T>()) {
            simd.sse
                ._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(line.as_ptr().cast());
        }
    }
    let _ = values;
}

macro_rules! vector {
    ($name:ident, $scalar:ty, $lanes:ident, $mask:ident, $splat:ident, $mul_add:ident, $less:ident,
     $select:ident, $sum:ident, $load:ident, $store:ident, $add:ident,
     unary { $($unary:ident: $unary_op:ident),* }
     binary { $($binary:ident: $binary_op:ident),* }
     operators { $($operator:ident $method:ident: $op:ident),* }) => {
        /// One register of floats, with arithmetic operators.
        #[derive(Clone, Copy)]
        pub struct $name<S: Simd> {
            simd: S,
            pub lanes: S::$lanes,
        }

        impl<S: Simd> $name<S> {
            pub const LANES: usize = size_of::<S::$lanes>() / size_of::<$scalar>();

            #[inline(always)]
            pub fn new(simd: S, lanes: S::$lanes) -> Self {
                Self { simd, lanes }
            }

            #[inline(always)]
            pub fn splat(simd: S, value: $scalar) -> Self {
                Self::new(simd, simd.$splat(value))
            }

            /// `value` in every lane.
            #[inline(always)]
            pub fn constant(self, value: $scalar) -> Self {
                Self::splat(self.simd, value)
            }

            /// The first `LANES` values.
            #[inline(always)]
            pub fn load(simd: S, values: &[$scalar]) -> Self {
                Self::new(simd, bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..Self::LANES])))
            }

            /// Overwrites the first `LANES` values.
            #[inline(always)]
            pub fn store(self, values: &mut [$scalar]) {
                values[..Self::LANES].copy_from_slice(bytemuck::cast_slice(&[self.lanes]));
            }

            /// As `load`, with zeros past the end of a shorter slice.
            #[inline(always)]
            pub fn load_padded(simd: S, values: &[$scalar]) -> Self {
                if values.len() >= Self::LANES {
                    Self::load(simd, values)
                } else {
                    Self::new(simd, simd.$load(values))
                }
            }

            /// As `store`, for as many values as the slice has.
            #[inline(always)]
            pub fn store_clipped(self, values: &mut [$scalar]) {
                if values.len() >= Self::LANES {
                    self.store(values);
                } else {
                    self.simd.$store(values, self.lanes);
                }
            }

            /// `self * factor + term`, fused where the processor can.
            #[inline(always)]
            pub fn mul_add(self, factor: Self, term: Self) -> Self {
                Self::new(self.simd, self.simd.$mul_add(self.lanes, factor.lanes, term.lanes))
            }

            #[inline(always)]
            pub fn less_than(self, other: Self) -> S::$mask {
                self.simd.$less(self.lanes, other.lanes)
            }

            #[inline(always)]
            pub fn select(mask: S::$mask, if_true: Self, if_false: Self) -> Self {
                Self::new(if_true.simd, if_true.simd.$select(mask, if_true.lanes, if_false.lanes))
            }

            #[inline(always)]
            pub fn sum(self) -> $scalar {
                self.simd.$sum(self.lanes)
            }

            /// The sum of a slice.
            #[inline(always)]
            pub fn total(simd: S, values: &[$scalar]) -> $scalar {
                let mut sum = Self::splat(simd, 0.0);
                for chunk in values.chunks(Self::LANES) {
                    sum += Self::load_padded(simd, chunk);
                }
                sum.sum()
            }

            /// The polynomial with these coefficients, the constant first.
            #[inline(always)]
            pub fn polynomial<const N: usize>(self, coefficients: &[$scalar; N]) -> Self {
                let mut sum = self.constant(coefficients[N - 1]);
                for &coefficient in coefficients[..N - 1].iter().rev() {
                    sum = sum.mul_add(self, self.constant(coefficient));
                }
                sum
            }

            $(#[inline(always)]
            pub fn $unary(self) -> Self {
                Self::new(self.simd, self.simd.$unary_op(self.lanes))
            })*

            $(#[inline(always)]
            pub fn $binary(self, other: Self) -> Self {
                Self::new(self.simd, self.simd.$binary_op(self.lanes, other.lanes))
            })*
        }

        impl<S: Simd> AddAssign for $name<S> {
            #[inline(always)]
            fn add_assign(&mut self, other: Self) {
                self.lanes = self.simd.$add(self.lanes, other.lanes);
            }
        }

        $(impl<S: Simd> $operator for $name<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::new(self.simd, self.simd.$op(self.lanes, other.lanes))
            }
        }

        impl<S: Simd> $operator<$scalar> for $name<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: $scalar) -> Self {
                self.$method(self.constant(other))
            }
        })*
    };
}

vector! {
    F32s, f32, f32s, m32s, splat_f32s, mul_add_e_f32s, less_than_f32s, select_f32s,
    reduce_sum_f32s, partial_load_f32s, partial_store_f32s, add_f32s,
    unary { abs: abs_f32s, sqrt: sqrt_f32s }
    binary { min: min_f32s, max: max_f32s }
    operators { Add add: add_f32s, Sub sub: sub_f32s, Mul mul: mul_f32s, Div div: div_f32s }
}

vector! {
    F64s, f64, f64s, m64s, splat_f64s, mul_add_e_f64s, less_than_f64s, select_f64s,
    reduce_sum_f64s, partial_load_f64s, partial_store_f64s, add_f64s,
    unary { abs: abs_f64s, sqrt: sqrt_f64s }
    binary { min: min_f64s, max: max_f64s }
    operators { Add add: add_f64s, Sub sub: sub_f64s, Mul mul: mul_f64s, Div div: div_f64s }
}

macro_rules! elementary {
    ($name:ident, $scalar:ident, $bits:ty, $exp_terms:literal, $ln_terms:literal, $ln2_high:literal, $ln2_low:literal) => {
        impl<S: Simd> $name<S> {
            const FRACTION_BITS: u32 = $scalar::MANTISSA_DIGITS - 1;
            /// Adding this rounds to a whole number, which then stands in the lowest bits.
            const ROUNDER: $scalar = (3u64 << (Self::FRACTION_BITS - 1)) as $scalar;
            const BIAS: $scalar = ($scalar::MAX_EXP - 1) as $scalar;

            /// Applies integer arithmetic to each lane's bits; it compiles to vector instructions.
            #[inline(always)]
            fn map_bits(mut self, map: impl Fn($bits) -> $bits) -> Self {
                let bits: &mut [$bits] =
                    bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.lanes));
                for lane in bits {
                    *lane = map(*lane);
                }
                self
            }

            /// e^x to a few units in the last place. It is 0 near and below the smallest normal
            /// number, and stays finite above the largest.
            #[inline(always)]
            pub fn exp(self) -> Self {
                let taylor = const {
                    let mut terms = [1.0; $exp_terms];
                    let mut power = 1;
                    while power < $exp_terms {
                        terms[power] = terms[power - 1] / power as $scalar;
                        power += 1;
                    }
                    terms
                };
                let limit = Self::BIAS * std::$scalar::consts::LN_2;
                let x = self.max(self.constant(-limit)).min(self.constant(limit));
                let shift = self.constant(Self::ROUNDER + Self::BIAS);
                let rounded = x.mul_add(self.constant(std::$scalar::consts::LOG2_E), shift);
                let halvings = shift - rounded;
                let rest = halvings.mul_add(self.constant($ln2_high), x);
                let rest = halvings.mul_add(self.constant($ln2_low), rest);
                rest.polynomial(&taylor) * rounded.map_bits(|bits| bits << Self::FRACTION_BITS)
            }

            /// The natural logarithm of positive normal numbers, to a few units in the last place.
            #[inline(always)]
            pub fn ln(self) -> Self {
                let atanh = const {
                    let mut terms = [0.0; $ln_terms];
                    let mut term = 0;
                    while term < $ln_terms {
                        terms[term] = 2.0 / (2 * term + 1) as $scalar;
                        term += 1;
                    }
                    terms
                };
                // x = 2^exponent * fraction, with the fraction between sqrt(1/2) and sqrt(2).
                let least = std::$scalar::consts::FRAC_1_SQRT_2.to_bits();
                let moved =
                    self.map_bits(|bits| bits.wrapping_add((1.0 as $scalar).to_bits() - least));
                let exponent = moved
                    .map_bits(|bits| bits >> Self::FRACTION_BITS | Self::ROUNDER.to_bits())
                    - (Self::ROUNDER + Self::BIAS);
                let fraction =
                    moved.map_bits(|bits| (bits & ((1 << Self::FRACTION_BITS) - 1)) + least);
                let ratio = (fraction - 1.0) / (fraction + 1.0);
                let log_fraction = ratio * (ratio * ratio).polynomial(&atanh);
                exponent.mul_add(self.constant(std::$scalar::consts::LN_2), log_fraction)
            }
        }
    };
}

elementary!(F32s, f32, u32, 8, 5, 0.693_359_4, -2.121_944_4e-4);
elementary!(
    F64s,
    f64,
    u64,
    13,
    10,
    0.693_147_180_369_123_8,
    1.908_214_929_270_587_7e-10
);

#[cfg(test)]
mod tests {
    use super::*;

    #[with_simd(largest_errors = arch())]
    #[inline(always)]
    fn largest_errors_with<S: Simd>(simd: S) -> [f64; 4] {
        let mut errors = [0.0f64; 4];
        for step in -8000..8000 {
            let x = step as f32 / 100.0 + 0.003;
            let (wide, power) = (f64::from(x), x.exp());
            let pairs = [
                (first32(F32s::splat(simd, x).exp()), wide.exp()),
                (
                    first32(F32s::splat(simd, power).ln()),
                    f64::from(power).ln(),
                ),
                (
                    first64(F64s::splat(simd, 8.0 * wide).exp()),
                    (8.0 * wide).exp(),
                ),
                (
                    first64(F64s::splat(simd, f64::from(power)).ln()),
                    f64::from(power).ln(),
                ),
            ];
            for (error, (ours, exact)) in errors.iter_mut().zip(pairs) {
                *error = error.max((ours / exact - 1.0).abs());
            }
        }
        assert_eq!(F32s::splat(simd, f32::NEG_INFINITY).exp().sum(), 0.0);
        assert_eq!(F64s::splat(simd, -1e9).exp().sum(), 0.0);
        errors
    }

    fn first32<S: Simd>(vector: F32s<S>) -> f64 {
        f64::from(bytemuck::cast_slice::<_, f32>(&[vector.lanes])[0])
    }

    fn first64<S: Simd>(vector: F64s<S>) -> f64 {
        bytemuck::cast_slice(&[vector.lanes])[0]
    }

    #[test]
    fn exp_and_ln_agree_with_the_standard_library() {
        for errors in [largest_errors(), largest_errors_with(pulp::Scalar)] {
            assert!(errors[..2].iter().all(|&error| error < 3e-7), "{errors:?}");
            assert!(errors[2..].iter().all(|&error| error < 7e-16), "{errors:?}");
        }
    }
}
