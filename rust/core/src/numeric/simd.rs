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

/// Starts to bring `values` into the cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    let step = (64 / size_of::<T>()).max(1);
    (0..values.len())
        .step_by(step)
        .for_each(|at| prefetch_at(values, at));
}

/// Starts to bring one value into the cache, on the processors that have a way to ask. A place past
/// the end does no harm.
#[inline(always)]
pub fn prefetch_at<T>(values: &[T], at: usize) {
    prefetch_address(values.as_ptr().wrapping_add(at));
}

#[inline(always)]
pub fn prefetch_address<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction, and it reads nothing.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    let _ = address;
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
                // Four sums, so that each addition need not wait for the last.
                let mut sums = [Self::splat(simd, 0.0); 4];
                let groups = values.chunks_exact(4 * Self::LANES);
                for chunk in groups.remainder().chunks(Self::LANES) {
                    sums[0] += Self::load_padded(simd, chunk);
                }
                for group in groups {
                    for at in 0..4 {
                        sums[at] += Self::load(simd, &group[at * Self::LANES..]);
                    }
                }
                ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum()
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
