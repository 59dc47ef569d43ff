//! PLAGE: the first left singular vector of a set's z-scores, as weights on its genes.

use super::gram::{Grams, Standardisation, Sums};
use crate::numeric::slices::split;
use crate::{Control, Result};

/// For each member, the weight of its z-score. The sign of a set's weights is arbitrary.
pub fn fit(
    grams: &Grams,
    sums: Sums,
    columns: &Standardisation,
    control: &Control,
) -> Result<Vec<f64>> {
    let mut weights = vec![0.0; grams.sets().members().len()];
    let outputs = split(&mut weights, grams.sets().iter().map(<[u32]>::len))?;
    grams.fit(sums, columns, outputs, control, |solver, gram, weights| {
        let leading = solver.leading(gram.matrix, 1, control)?;
        if let Some(leading) = leading.whitening().col_iter().next() {
            weights
                .iter_mut()
                .zip(gram.rows)
                .for_each(|(weight, &row)| *weight = leading[row]);
        }
        Ok(())
    })?;
    Ok(weights)
}
