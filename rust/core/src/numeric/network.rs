//! A bitonic sorting network, for a different list in each of 16 lanes.
//!
//! Up to 16 keys stay in registers through four levels of the network, since storing a key costs
//! more than comparing it.

use bytemuck::Pod;

use crate::numeric::simd::Simd;

pub const LISTS: usize = 16;
const HELD: usize = 16;

/// One item of each list.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Lanes<K>(pub [K; LISTS]);

pub trait Sortable: Pod {
    const LAST: Self;
    type Register<S: Simd>: Pod;
    /// The lower and the higher key of each lane.
    fn ordered<S: Simd>(simd: S, pair: [Self::Register<S>; 2]) -> [Self::Register<S>; 2];
}

macro_rules! sortable {
    ($type:ty, $register:ident, $min:ident, $max:ident) => {
        impl Sortable for $type {
            const LAST: Self = Self::MAX;
            type Register<S: Simd> = S::$register;

            #[inline(always)]
            fn ordered<S: Simd>(simd: S, [a, b]: [S::$register; 2]) -> [S::$register; 2] {
                [simd.$min(a, b), simd.$max(a, b)]
            }
        }
    };
}
sortable!(u32, u32s, min_u32s, max_u32s);
sortable!(u64, u64s, min_u64s, max_u64s);

/// The room that `sort` needs for lists of this length.
pub fn room(len: usize) -> usize {
    len.next_power_of_two().max(HELD)
}

/// Sorts the first `len` of `keys`, and overwrites the rest of their `room`.
#[inline(always)]
pub fn sort<S: Simd, K: Sortable>(simd: S, keys: &mut [Lanes<K>], len: usize) {
    let keys = &mut keys[..room(len)];
    keys[len..].fill(Lanes([K::LAST; LISTS]));
    for block in keys[..len.next_multiple_of(HELD)].as_chunks_mut::<HELD>().0 {
        pass::<S, K, HELD, SORT>(simd, &mut block[..HELD]);
    }
    let mut run = HELD;
    while run < len {
        // A last run with no partner is already in order.
        let merged = len.min(len.div_ceil(run) / 2 * 2 * run);
        let mut span = passes::<S, K, MERGE>(simd, keys, merged, 2 * run);
        while span > 1 {
            span = passes::<S, K, CLEAN>(simd, keys, merged, span);
        }
        run *= 2;
    }
}

/// What a pass is given: any keys; two sorted halves; or keys that rise and then fall.
const SORT: u8 = 0;
const MERGE: u8 = 1;
const CLEAN: u8 = 2;

/// A pass over each block of `span` among the first `len` keys. Returns the size of the parts.
#[inline(always)]
fn passes<S: Simd, K: Sortable, const KIND: u8>(
    simd: S,
    keys: &mut [Lanes<K>],
    len: usize,
    span: usize,
) -> usize {
    let mut start = 0;
    while start < len {
        let block = &mut keys[start..];
        // With a length that the compiler knows, a pass spends nothing on finding its keys.
        match span {
            16 => pass::<S, K, HELD, KIND>(simd, &mut block[..16]),
            32 => pass::<S, K, 2, KIND>(simd, &mut block[..32]),
            64 => pass::<S, K, 4, KIND>(simd, &mut block[..64]),
            128 => pass::<S, K, 8, KIND>(simd, &mut block[..128]),
            256 => pass::<S, K, HELD, KIND>(simd, &mut block[..256]),
            _ => pass::<S, K, HELD, KIND>(simd, &mut block[..span]),
        }
        start += span;
    }
    if span == HELD {
        1
    } else {
        HELD.max(span / HELD)
    }
}

/// Takes the block to `N` parts, each with no key above any of the next.
#[inline(always)]
fn pass<S: Simd, K: Sortable, const N: usize, const KIND: u8>(simd: S, block: &mut [Lanes<K>]) {
    let (stride, lanes) = (
        block.len() / N,
        size_of::<K::Register<S>>() / size_of::<K>(),
    );
    for offset in 0..stride {
        // Merging meets each key of the lower half with its mirror image in the upper.
        let place = |part: usize| {
            let mirrored = KIND == MERGE && part >= N / 2;
            part * stride
                + if mirrored {
                    stride - 1 - offset
                } else {
                    offset
                }
        };
        for lane in (0..LISTS).step_by(lanes) {
            let mut held = [bytemuck::Zeroable::zeroed(); N];
            for (part, register) in held.iter_mut().enumerate() {
                *register = bytemuck::pod_read_unaligned(bytemuck::cast_slice(
                    &block[place(part)].0[lane..][..lanes],
                ));
            }
            match KIND {
                SORT => sort_held::<S, K>(simd, &mut held),
                MERGE => levels::<S, K, N, true>(simd, &mut held),
                _ => levels::<S, K, N, false>(simd, &mut held),
            }
            for (part, register) in held.iter().enumerate() {
                block[place(part)].0[lane..][..lanes]
                    .copy_from_slice(bytemuck::cast_slice(std::slice::from_ref(register)));
            }
        }
    }
}

/// The shortest network known for 16 keys (Green 1969): 60 comparisons, where a bitonic one has 80.
#[inline(always)]
fn sort_held<S: Simd, K: Sortable>(simd: S, held: &mut [K::Register<S>]) {
    macro_rules! order {
        ($($low:literal-$high:literal)+) => {
            $([held[$low], held[$high]] = K::ordered(simd, [held[$low], held[$high]]);)+
        };
    }
    order!(0-13 1-12 2-15 3-14 4-8 5-6 7-11 9-10 0-5 1-7 2-9 3-4 6-13 8-14 10-15 11-12);
    order!(0-1 2-3 4-5 6-8 7-9 10-11 12-13 14-15 0-2 1-3 4-10 5-11 6-7 8-9 12-14 13-15);
    order!(1-2 3-12 4-6 5-7 8-10 9-11 13-14 1-4 2-6 5-8 7-10 9-13 11-14 2-4 3-6 9-12 11-13);
    order!(3-5 6-8 7-9 10-12 3-4 5-6 7-8 9-10 11-12 6-7 8-9);
}

/// The levels that finish the keys.
#[inline(always)]
fn levels<S: Simd, K: Sortable, const N: usize, const MIRROR: bool>(
    simd: S,
    held: &mut [K::Register<S>; N],
) {
    level::<S, K, N>(simd, held, if MIRROR { N - 1 } else { N / 2 });
    level::<S, K, N>(simd, held, N / 4);
    level::<S, K, N>(simd, held, N / 8);
    level::<S, K, N>(simd, held, N / 16);
}

/// Orders each two keys whose places differ in these bits.
#[inline(always)]
fn level<S: Simd, K: Sortable, const N: usize>(
    simd: S,
    held: &mut [K::Register<S>; N],
    bits: usize,
) {
    for low in 0..N {
        let high = low ^ bits;
        if low < high && high < N {
            [held[low], held[high]] = K::ordered(simd, [held[low], held[high]]);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::numeric::random::stream;
    use crate::numeric::simd::{arch, with_simd};

    #[with_simd(sorts = arch())]
    #[inline(always)]
    fn sorts_with<S: Simd, K: Sortable + Ord>(simd: S, key: fn(u32) -> K, len: usize) -> bool {
        let mut random = stream(len as u64, &[]);
        let mut draw = |_| key(random.random_range(0..len as u32));
        let given: Vec<_> = (0..room(len))
            .map(|_| Lanes(std::array::from_fn(&mut draw)))
            .collect();
        let mut sorted = given.clone();
        sort(simd, &mut sorted, len);
        (0..LISTS).all(|lane| {
            let list =
                |keys: &[Lanes<K>]| Vec::from_iter(keys[..len].iter().map(|key| key.0[lane]));
            let mut expected = list(&given);
            expected.sort_unstable();
            list(&sorted) == expected
        })
    }

    /// A network that sorts every list of zeros and ones sorts every list.
    #[test]
    fn the_held_keys_are_sorted_in_every_order() {
        for pattern in 0..1u32 << HELD {
            let mut held: [u32; HELD] = std::array::from_fn(|at| pattern >> at & 1);
            sort_held::<_, u32>(pulp::Scalar, &mut held);
            assert!(held.is_sorted(), "{pattern:b}");
        }
    }

    #[test]
    fn every_lane_is_sorted_at_every_length() {
        for len in (1..140).chain([256, 257, 513, 1100, 2049, 4097, 8200]) {
            assert!(sorts(u32::from, len), "{len}");
        }
        assert!(sorts(u64::from, 600) && sorts_with(pulp::Scalar, u32::from, 600));
    }
}
