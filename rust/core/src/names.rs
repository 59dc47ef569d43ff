//! Finding gene ids among others, forgiving differences of spelling.

use foldhash::HashMap;

/// Where wanted names are among the genes.
pub struct Located {
    pub positions: Vec<Option<usize>>,
    /// The wanted names that were found only under another spelling.
    pub loose: Vec<usize>,
}

/// Exact matches come first, and of a repeated gene the last. A loose match must fit exactly one gene.
pub fn locate<Name: AsRef<str>>(wanted: &[Name], genes: &[Name]) -> Located {
    let exact: HashMap<&str, usize> = genes.iter().map(Name::as_ref).zip(0..).collect();
    let mut positions: Vec<_> = wanted
        .iter()
        .map(|name| exact.get(name.as_ref()).copied())
        .collect();
    let mut loose: Vec<usize> = (0..wanted.len())
        .filter(|&at| positions[at].is_none())
        .collect();
    if loose.is_empty() {
        return Located { positions, loose };
    }

    // For each key that is sought: how many genes have it, and one of them.
    let mut buffer = String::new();
    let mut fits: HashMap<String, (usize, usize)> = (loose.iter())
        .map(|&at| {
            (
                loose_key(wanted[at].as_ref(), &mut buffer).to_owned(),
                (0, 0),
            )
        })
        .collect();
    for (position, gene) in genes.iter().map(Name::as_ref).enumerate() {
        if let Some(fit) = fits.get_mut(loose_key(gene, &mut buffer))
            && exact[gene] == position
        {
            *fit = (fit.0 + 1, position);
        }
    }
    loose.retain(|&at| {
        let (count, position) = fits[loose_key(wanted[at].as_ref(), &mut buffer)];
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
