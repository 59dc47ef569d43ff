//! Finding gene ids among others, forgiving differences of spelling.

use foldhash::HashMap;

/// A map from names. Nearly every id fits in 16 bytes, which are quicker to hash and compare than text.
#[derive(Default)]
pub struct NameMap<T> {
    short: HashMap<ShortName, T>,
    long: HashMap<Box<str>, T>,
}

/// A name of up to 15 bytes, and its length.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ShortName(u64, u64);

impl ShortName {
    #[inline]
    pub fn new(name: &str) -> Option<Self> {
        let (bytes, len) = (name.as_bytes(), name.len());
        let four = |at: usize| Some(u64::from(u32::from_le_bytes(*bytes[at..].first_chunk()?)));
        // Pieces that overlap cover a name of any length with no loop.
        let (low, high) = match len {
            0 => (0, 0),
            1..4 => (
                u32::from_le_bytes([bytes[0], bytes[len / 2], bytes[len - 1], 0]).into(),
                0,
            ),
            4..=8 => (four(0)? | four(len - 4)? << 32, 0),
            9..=15 => (
                four(0)? | four(4)? << 32,
                (four(len - 8)? | four(len - 4)? << 32) & !0xff,
            ),
            _ => return None,
        };
        Some(Self(low, high | len as u64))
    }
}

impl<T: Copy> NameMap<T> {
    #[inline]
    pub fn get(&self, name: &str) -> Option<T> {
        ShortName::new(name)
            .map_or_else(|| self.long.get(name).copied(), |name| self.get_short(name))
    }

    #[inline]
    pub fn get_short(&self, name: ShortName) -> Option<T> {
        self.short.get(&name).copied()
    }

    pub fn insert(&mut self, name: &str, value: T) {
        match ShortName::new(name) {
            Some(name) => self.short.insert(name, value),
            None => self.long.insert(name.into(), value),
        };
    }
}

/// The places of the names, from the first by their letters. Equal ones keep their order.
pub fn order<Name: AsRef<str>>(names: &[Name]) -> Vec<usize> {
    // Integers are quicker to compare than text, and the first eight letters settle most pairs.
    let start = |name: &str| {
        let shifted = name.bytes().zip((0..8).rev());
        shifted.fold(0, |start, (byte, place)| {
            start | u64::from(byte) << (8 * place)
        })
    };
    let mut sorted = Vec::from_iter(names.iter().map(|name| start(name.as_ref())).zip(0..));
    sorted.sort_unstable_by_key(|&(start, _)| start);
    for alike in sorted.chunk_by_mut(|a, b| a.0 == b.0) {
        alike.sort_unstable_by_key(|&(_, at): &(u64, usize)| (names[at].as_ref(), at));
    }
    sorted.into_iter().map(|(_, at)| at).collect()
}

/// Where wanted names are among the genes.
pub struct Located {
    pub positions: Vec<Option<usize>>,
    /// The wanted names that were found only under another spelling.
    pub loose: Vec<usize>,
}

/// Exact matches come first, and of a repeated gene the last. A loose match must fit exactly one gene.
pub fn locate<Name: AsRef<str>>(wanted: &[Name], genes: &[Name]) -> Located {
    let mut exact = NameMap::default();
    exact.short.reserve(genes.len());
    for (position, gene) in genes.iter().enumerate() {
        exact.insert(gene.as_ref(), position);
    }
    let mut positions = Vec::from_iter(wanted.iter().map(|name| exact.get(name.as_ref())));
    let mut loose: Vec<usize> = (0..wanted.len())
        .filter(|&at| positions[at].is_none())
        .collect();
    if loose.is_empty() {
        return Located { positions, loose };
    }

    // The keys that are sought are numbered. For each: how many genes have it, and one of them.
    let (mut buffer, mut keys) = (String::new(), NameMap::default());
    keys.short.reserve(loose.len());
    let mut fits = vec![(0, 0); wanted.len()];
    let mut key_of = vec![0; wanted.len()];
    for &at in &loose {
        let key = loose_key(wanted[at].as_ref(), &mut buffer);
        key_of[at] = keys.get(key).unwrap_or(at);
        keys.insert(key, key_of[at]);
    }
    for (position, gene) in genes.iter().map(Name::as_ref).enumerate() {
        if let Some(key) = keys.get(loose_key(gene, &mut buffer))
            && exact.get(gene) == Some(position)
        {
            fits[key] = (fits[key].0 + 1, position);
        }
    }
    loose.retain(|&at| {
        let (count, position) = fits[key_of[at]];
        positions[at] = (count == 1).then_some(position);
        count == 1
    });
    Located { positions, loose }
}

/// The same for names that differ by case, outer spaces, an Ensembl version, or the ".0" of an
/// Entrez id that was once a float.
fn loose_key<'a>(name: &str, buffer: &'a mut String) -> &'a str {
    if name.is_ascii() {
        name.trim().clone_into(buffer);
        buffer.make_ascii_uppercase();
    } else {
        *buffer = name.trim().to_uppercase();
    }
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_ensembl = |id: &str| {
        id.starts_with("ENS") && digits(id.trim_start_matches(|c: char| c.is_ascii_uppercase()))
    };
    match buffer.split_once('.') {
        Some((id, "0")) if digits(id) => id,
        Some((id, version)) if is_ensembl(id) && digits(version) => id,
        _ => buffer,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_in_length_or_in_one_letter_are_told_apart() {
        let mut names = Vec::new();
        for len in 0..20 {
            names.push("a".repeat(len));
            names.extend((0..len).map(|at| "a".repeat(at) + "b" + &"a".repeat(len - at - 1)));
        }
        let mut map = NameMap::default();
        for (at, name) in names.iter().enumerate() {
            assert_eq!(map.get(name), None);
            map.insert(name, at);
            assert_eq!(map.get(name), Some(at));
        }
    }
}
