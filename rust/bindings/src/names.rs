//! `gsakit._core.names`.

#[pyo3::pymodule(submodule)]
pub mod names {
    use std::borrow::Cow;

    use gsakit_core::Sets;
    use gsakit_core::names::{self, Located, NameMap, ShortName};
    use gsakit_core::numeric::simd::prefetch_address;
    use numpy::{PyArray1, PyReadonlyArray1};
    use pyo3::types::{PyDict, PyList, PyString};
    use pyo3::{ffi, prelude::*};

    use crate::arrays::NewArray;
    use crate::convert::exception;

    /// The distinct items of all the lists, and the place among those of each item in turn.
    #[pyfunction]
    fn factorize<'py>(
        py: Python<'py>,
        lists: Vec<Bound<'py, PyList>>,
    ) -> PyResult<(NewArray<'py, i32>, Vec<Bound<'py, PyAny>>)> {
        let (mut texts, others) = (NameMap::<i32>::default(), PyDict::new(py));
        let mut places = Vec::with_capacity(lists.iter().map(|list| list.len()).sum());
        let (mut distinct, mut items, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for list in lists {
            // With the names at hand, many look-ups can wait for memory at once.
            short_names(&list, &mut items, &mut names);
            for (at, name) in names.iter().enumerate() {
                if let Some(place) = name.and_then(|name| texts.get_short(name)) {
                    places.push(place);
                    continue;
                }
                let (item, next) = (list.get_item(at)?, distinct.len() as i32);
                let known = match text(&item) {
                    Some(text) => texts.get(text),
                    None => others.get_item(&item)?.map(|at| at.extract()).transpose()?,
                };
                places.push(known.unwrap_or(next));
                if known.is_none() {
                    match text(&item) {
                        Some(text) => texts.insert(text, next),
                        None => others.set_item(&item, next)?,
                    }
                    distinct.push(item);
                }
            }
            py.check_signals()?;
        }
        Ok((PyArray1::from_vec(py, places), distinct))
    }

    /// Counting a reference would write to each string, which takes longer than all the rest.
    fn short_names(
        list: &Bound<PyList>,
        items: &mut Vec<*mut ffi::PyObject>,
        names: &mut Vec<Option<ShortName>>,
    ) {
        const AHEAD: usize = 16;
        let py = list.py();
        // SAFETY: this thread holds the GIL, and Python checks the place.
        let item = |at| unsafe { ffi::PyList_GetItem(list.as_ptr(), at) };
        items.clear();
        items.extend((0..list.len() as isize).map(item));
        items
            .iter()
            .take(AHEAD)
            .for_each(|&item| prefetch_address(item));
        names.clear();
        names.extend(items.iter().enumerate().map(|(at, &item)| {
            prefetch_address(*items.get(at + AHEAD).unwrap_or(&item));
            // SAFETY: the list keeps its items alive, as no Python code runs while they are read.
            let item = unsafe { Borrowed::from_ptr_or_opt(py, item) }?;
            ShortName::new(item.cast_exact::<PyString>().ok()?.to_str().ok()?)
        }));
    }

    /// The offsets and members of sets that list `sizes` of the `codes` each, in turn. A code
    /// stands for the gene `places[code]`, or for none if that is negative.
    #[pyfunction]
    fn gather_sets<'py>(
        py: Python<'py>,
        sizes: Vec<usize>,
        codes: PyReadonlyArray1<i32>,
        places: PyReadonlyArray1<i32>,
    ) -> PyResult<(NewArray<'py, i64>, NewArray<'py, u32>)> {
        let sets = Sets::gathered(&sizes, codes.as_slice()?, places.as_slice()?);
        let (offsets, members) = sets.map_err(exception)?.into_parts();
        let offsets = offsets.into_iter().map(|at| at as i64);
        Ok((
            PyArray1::from_iter(py, offsets),
            PyArray1::from_vec(py, members),
        ))
    }

    /// A stable `argsort`.
    #[pyfunction]
    fn order<'py>(py: Python<'py>, names: Vec<Bound<'py, PyString>>) -> NewArray<'py, isize> {
        let order = names::order(&spelled(&names)).into_iter();
        PyArray1::from_iter(py, order.map(|at| at as isize))
    }

    fn spelled<'a>(names: &'a [Bound<PyString>]) -> Vec<Cow<'a, str>> {
        names.iter().map(|name| name.to_string_lossy()).collect()
    }

    #[inline]
    fn text<'a>(item: &'a Bound<PyAny>) -> Option<&'a str> {
        let text = item.cast_exact::<PyString>().or_else(|_| item.cast());
        text.ok()?.to_str().ok()
    }

    #[pyfunction]
    fn locate<'py>(
        py: Python<'py>,
        wanted: Vec<Bound<'py, PyString>>,
        genes: Vec<Bound<'py, PyString>>,
    ) -> (Bound<'py, PyArray1<i64>>, Vec<usize>) {
        let Located { positions, loose } = names::locate(&spelled(&wanted), &spelled(&genes));
        let positions = positions
            .into_iter()
            .map(|at| at.map_or(-1, |at| at as i64));
        (PyArray1::from_iter(py, positions), loose)
    }
}
