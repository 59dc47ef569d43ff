//! `gsakit._core`: arrays in and out, the GIL, Ctrl-C and errors. The mathematics is in `gsakit-core`.

mod arrays;
mod block;
mod convert;
mod counts;
mod gsea;
mod linalg;
mod mgsa;
mod mrema;
mod names;
mod normal;
mod packed;
mod run;
mod score;
mod text;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::score::{
        gsva::gsva, reconstruction::reconstruction, summaries::summaries, sums::sums, vam::vam,
    };
    #[pymodule_export]
    use crate::{
        counts::counts, gsea::gsea, linalg::linalg, mgsa::mgsa, mrema::mrema, names::names,
        normal::normal, packed::packed, text::text,
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
