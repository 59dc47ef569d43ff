//! The walk of given sets, in double precision.

use super::ranking::{Place, Ranking};
use crate::Sets;

/// Deviations this close are equal, and the positive one is the score.
const TIE: f64 = 1e-12;

/// The places of each set's genes, in rising order.
pub struct SetPlaces<'a> {
    sets: &'a Sets,
    places: Vec<u32>,
}

impl<'a> SetPlaces<'a> {
    /// Deals the genes out to their sets in rank order, which spares a sort for each set.
    pub fn new(ranking: &Ranking, sets: &'a Sets, by_gene: &Sets) -> Self {
        let mut next: Vec<usize> = (0..sets.len()).map(|set| sets.span(set).start).collect();
        let mut places = vec![0; sets.members().len()];
        for (&gene, place) in ranking.genes.iter().zip(0..) {
            for &set in by_gene.genes(gene as usize) {
                places[next[set as usize]] = place;
                next[set as usize] += 1;
            }
        }
        Self { sets, places }
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.sets.len()).map(|set| &self.places[self.sets.span(set)])
    }
}

/// For each member, the walk's height just before its run of ties and just after it, which it takes in
/// one step. Part of the way through a run, the first is too high and the second too low to be extreme.
#[inline(always)]
fn heights(ranking: &Ranking, set: &[u32]) -> impl Iterator<Item = (Place, f64, f64)> {
    let places = || set.iter().map(|&place| ranking.places[place as usize]);
    let total: f64 = places().map(|place| place.signed_weight.abs()).sum();
    let (even, total) = if total > 0.0 {
        (0.0, total)
    } else {
        (1.0, set.len() as f64)
    };
    let (per_weight, per_miss) = (1.0 / total, 1.0 / (ranking.len() - set.len()) as f64);
    let (mut weight, mut hits) = (0.0, 0.0);
    places().map(move |place| {
        let before = weight * per_weight - (f64::from(place.start) - hits) * per_miss;
        weight += place.signed_weight.abs() + even;
        hits += 1.0;
        let after = weight * per_weight - (f64::from(place.end) - hits) * per_miss;
        (place, before, after)
    })
}

/// The largest deviation of a set's walk.
pub fn score(ranking: &Ranking, set: &[u32]) -> f64 {
    let (mut high, mut low) = (0.0, 0.0);
    for (_, before, after) in heights(ranking, set) {
        low = if before < low { before } else { low };
        high = if after > high { after } else { high };
    }
    match (ranking.absolute || high + TIE >= -low, high > TIE) {
        (true, true) => high,
        (true, false) => 0.0,
        (false, _) => low,
    }
}

/// The set's genes from the nearer end of the ranking to where the walk first reaches its score.
pub fn leading_edge(ranking: &Ranking, set: &[u32], es: f64) -> Vec<u32> {
    let peak = heights(ranking, set).find_map(|(place, before, after)| match es {
        0.0 => Some(0),
        0.0.. => (after >= es - TIE).then_some(place.end),
        _ => (before <= es + TIE).then_some(place.start),
    });
    let (above, below) = set.split_at(set.partition_point(|&place| Some(place) < peak));
    let gene = |&place: &u32| ranking.genes[place as usize];
    if es >= 0.0 {
        above.iter().map(gene).collect()
    } else {
        below.iter().rev().map(gene).collect()
    }
}
