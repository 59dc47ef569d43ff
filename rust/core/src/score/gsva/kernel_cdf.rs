//! Kernel estimates of each gene's CDF, in time linear in cells.
//!
//! The paper's estimate at x is the mean over the samples k of Phi((x - x[k]) / h), with h a quarter
//! of the gene's standard deviation; for counts, of the Poisson CDF at x with the mean x[k] + 0.5.
//!
//! On a suitable axis, a kernel is a smooth step of unit width. Each non-zero value is spread over
//! the nearest nodes of a grid on that axis, with the weights of polynomial interpolation. The
//! kernel then acts between nodes, and the CDF at a value is interpolated back. Zeros enter exactly.

use std::f64::consts::FRAC_1_SQRT_2;

use rayon::prelude::*;
use statrs::function::gamma::gamma_ur;

use super::stencil::{STENCIL, Stencils};
use super::{BATCH, Cdf};
use crate::numeric::simd::{Simd, arch, with_simd};
use crate::numeric::slices::{ExactGrid, split};
use crate::panels::{Entry, add_by_panel};
use crate::{Block, Control, Result, ensure};

const NODES_PER_WIDTH: f64 = 3.0;
/// Further apart than this many nodes, the kernel is 0 or 1.
const REACH: usize = 24;
const BAND: usize = 2 * REACH + 1;
/// The kernel of a zero has finer nodes, and this many on each side of it.
const ZERO_NODES_PER_WIDTH: f64 = 16.0;
const ZERO_REACH: f64 = 8.5 * ZERO_NODES_PER_WIDTH;
/// Nodes before a gene's lowest value and after its highest.
const MARGIN: usize = REACH + STENCIL;

#[derive(Clone, Copy, PartialEq)]
pub enum Kernel {
    /// Its axis is the value over a quarter of the gene's standard deviation.
    Gaussian,
    /// With a mean of the count plus a half. Its axis is twice the root of that, for every gene.
    Poisson,
}

fn normal_cdf(z: f64) -> f64 {
    if z > 8.3 {
        1.0
    } else {
        0.5 * libm::erfc(-z * FRAC_1_SQRT_2)
    }
}

/// One gene's stretch of nodes.
struct Axis {
    nodes_per_unit: f64,
    first_node: f64,
    offset: usize,
    len: usize,
    zeros: f64,
}

impl Axis {
    #[inline(always)]
    fn place(&self, units: f64) -> f64 {
        units * self.nodes_per_unit - self.first_node
    }
}

pub struct Grid {
    kernel: Kernel,
    axes: Vec<Axis>,
    n_cells: f64,
}

/// Each has a value for each gene.
pub struct Genes<'a> {
    /// Standard deviations; 0 leaves a gene out.
    pub deviations: &'a [f64],
    /// Counts of zeros.
    pub zeros: &'a [f64],
    /// The extremes of the non-zero values.
    pub lowest: &'a [f64],
    pub highest: &'a [f64],
}

impl Grid {
    pub fn new(kernel: Kernel, genes: &Genes, n_cells: f64) -> Result<Self> {
        let n_genes = genes.deviations.len();
        ensure!(
            [genes.zeros.len(), genes.lowest.len(), genes.highest.len()] == [n_genes; 3],
            "the arrays are of different genes"
        );
        let mut grid = Self {
            kernel,
            axes: Vec::with_capacity(n_genes),
            n_cells,
        };
        let mut offset = 0;
        for (gene, &deviation) in genes.deviations.iter().enumerate() {
            let nodes_per_unit = NODES_PER_WIDTH
                * if kernel == Kernel::Gaussian {
                    4.0 / deviation
                } else {
                    2.0
                };
            let mut axis = Axis {
                nodes_per_unit,
                first_node: 0.0,
                offset,
                len: 0,
                zeros: genes.zeros[gene],
            };
            if deviation > 0.0 {
                // Gaussian nodes start from the lowest value, so that genes of one pattern tie.
                let start = grid.place(&axis, genes.lowest[gene]);
                axis.first_node = if kernel == Kernel::Gaussian {
                    start
                } else {
                    start.floor()
                } - MARGIN as f64;
                let last = grid.place(&axis, genes.highest[gene]);
                ensure!(
                    (0.0..1e9).contains(&last),
                    "a gene's values span too many kernel widths"
                );
                axis.len = (last + 0.5) as usize + MARGIN + 2;
            }
            offset += axis.len;
            grid.axes.push(axis);
        }
        Ok(grid)
    }

    pub fn n_nodes(&self) -> usize {
        self.axes.last().map_or(0, |axis| axis.offset + axis.len)
    }

    #[inline(always)]
    fn place(&self, axis: &Axis, value: f64) -> f64 {
        let mut units = [value];
        self.to_units(&mut units);
        axis.place(units[0])
    }

    /// Puts values on the kernel's axis.
    #[inline(always)]
    fn to_units(&self, values: &mut [f64]) {
        if self.kernel == Kernel::Poisson {
            (values.iter_mut()).for_each(|value| *value = (*value + 0.5).sqrt());
        }
    }

    fn each<'n>(
        &self,
        nodes: &'n mut [f64],
    ) -> Result<impl IndexedParallelIterator<Item = (&'n mut [f64], &Axis)>> {
        Ok(split(nodes, self.axes.iter().map(|axis| axis.len))?
            .into_par_iter()
            .zip(&self.axes))
    }

    /// Spreads the block's values over the nodes. The sums are exact, so blocks cannot change them.
    pub fn add(&self, block: &Block, nodes: &mut [f64], control: &Control) -> Result<()> {
        ensure!(
            block.n_genes() == self.axes.len(),
            "the grid is of other genes than the block"
        );
        let wanted: Vec<bool> = self.axes.iter().map(|axis| axis.len > 0).collect();
        let mut genes: Vec<_> = self.each(nodes)?.filter(|gene| gene.1.len > 0).collect();
        add_by_panel(block, &wanted, &mut genes, control, |genes, entries| {
            spread(self, genes, entries)
        })
    }

    /// Turns the finished sums, in place, into the sum of the kernels at each node.
    pub fn accumulate(&self, nodes: &mut [f64], control: &Control) -> Result<()> {
        let gaussian: [f64; BAND] =
            std::array::from_fn(|at| normal_cdf((REACH as f64 - at as f64) / NODES_PER_WIDTH));
        let poisson = if self.kernel == Kernel::Poisson {
            self.poisson_bands(control)?
        } else {
            Vec::new()
        };
        self.each(nodes)?
            .try_for_each_init(Vec::new, |masses, (nodes, axis)| {
                masses.clear();
                masses.resize(nodes.len() + 2 * REACH, 0.0);
                masses[REACH..][..nodes.len()].copy_from_slice(nodes);
                let mut far_below = 0.0;
                for (index, (node, near)) in nodes.iter_mut().zip(masses.windows(BAND)).enumerate()
                {
                    let band = poisson
                        .get((axis.first_node + index as f64) as usize)
                        .unwrap_or(&gaussian);
                    *node = far_below + band_sum(near, band);
                    far_below += near[0];
                }
                control.check()
            })
    }

    /// For each node, the Poisson CDF there with the mean of each nearby node.
    fn poisson_bands(&self, control: &Control) -> Result<Vec<[f64; BAND]>> {
        let last = self
            .axes
            .iter()
            .map(|axis| axis.first_node + axis.len as f64)
            .fold(0.0, f64::max);
        let mean = |node: f64| (node / (2.0 * NODES_PER_WIDTH)).powi(2);
        let band = |node: usize| {
            control.check()?;
            Ok(std::array::from_fn(|at| {
                poisson_cdf(
                    mean(node as f64) - 0.5,
                    mean((node + at) as f64 - REACH as f64),
                )
            }))
        };
        (0..=last as usize).into_par_iter().map(band).collect()
    }
}

/// Smooth in `count`, and the Poisson CDF where that is whole.
fn poisson_cdf(count: f64, mean: f64) -> f64 {
    if mean <= 0.0 {
        1.0
    } else if count < 1e4 {
        gamma_ur(count + 1.0, mean)
    } else {
        // Wilson and Hilferty's cube root, which here is within 1e-6.
        let shape = count + 1.0;
        normal_cdf((1.0 - (mean / shape).cbrt() - 1.0 / (9.0 * shape)) * 3.0 * shape.sqrt())
    }
}

#[inline(always)]
fn band_sum(masses: &[f64], band: &[f64; BAND]) -> f64 {
    let mut sums = [0.0; 8];
    for (masses, band) in masses
        .as_chunks::<8>()
        .0
        .iter()
        .zip(band.as_chunks::<8>().0)
    {
        sums = std::array::from_fn(|lane| sums[lane] + masses[lane] * band[lane]);
    }
    sums.iter().sum::<f64>() + masses[BAND - 1] * band[BAND - 1]
}

#[with_simd(spread = arch())]
#[inline(always)]
fn spread_with<S: Simd>(
    simd: S,
    grid: &Grid,
    genes: &mut [(&mut [f64], &Axis)],
    entries: &[Entry],
) {
    let exact = ExactGrid::new(4.0 * grid.n_cells);
    let (mut stencils, mut places) = (Stencils::default(), [0.0; BATCH]);
    for entries in entries.chunks(BATCH) {
        (places.iter_mut().zip(entries)).for_each(|(place, entry)| *place = entry.1);
        grid.to_units(&mut places);
        for (place, &(gene, _)) in places.iter_mut().zip(entries) {
            *place = genes[gene as usize].1.place(*place);
        }
        stencils.fill(simd, &places, entries.len(), |at| {
            genes[entries[at].0 as usize].0
        });
        for (at, &(gene, _)) in entries.iter().enumerate() {
            stencils.spread(simd, at, exact, genes[gene as usize].0);
        }
    }
}

/// The Poisson CDF of a zero's kernel.
fn poisson_cdf_of_zero(count: f64) -> f64 {
    let terms = (1..=count.min(16.0) as u32).scan(1.0, |term, count| {
        *term *= 0.5 / f64::from(count);
        Some(*term)
    });
    (1.0 + terms.sum::<f64>()) * (-0.5f64).exp()
}

pub struct KernelCdf<'a> {
    grid: &'a Grid,
    nodes: &'a [f64],
    /// The Gaussian kernel of a zero, at nodes from which it is interpolated to within 1e-11.
    of_zero: Vec<f64>,
}

impl<'a> KernelCdf<'a> {
    /// `nodes` are those that `Grid::accumulate` left.
    pub fn new(grid: &'a Grid, nodes: &'a [f64]) -> Result<Self> {
        ensure!(
            nodes.len() == grid.n_nodes(),
            "the nodes do not fit the grid"
        );
        let at = |node: i32| normal_cdf((f64::from(node) - ZERO_REACH) / ZERO_NODES_PER_WIDTH);
        let of_zero = (0..=2 * ZERO_REACH as i32).map(at).collect();
        Ok(Self {
            grid,
            nodes,
            of_zero,
        })
    }

    /// The sum of the kernels of each gene's zeros, at its value.
    #[inline(always)]
    fn of_zeros<S: Simd>(
        &self,
        simd: S,
        genes: &[u32],
        values: &[f64],
        stencils: &mut Stencils,
    ) -> [f64; BATCH] {
        let (mut sums, mut places, mut entries) = ([0.0; BATCH], [0.0; BATCH], [0; BATCH]);
        let mut near = 0;
        for (at, (&gene, &value)) in genes.iter().zip(values).enumerate() {
            let axis = &self.grid.axes[gene as usize];
            if self.grid.kernel == Kernel::Poisson {
                sums[at] = axis.zeros * poisson_cdf_of_zero(value);
                continue;
            }
            let nodes = value * axis.nodes_per_unit * (ZERO_NODES_PER_WIDTH / NODES_PER_WIDTH);
            let is_near = nodes.abs() < ZERO_REACH - STENCIL as f64 / 2.0;
            sums[at] = axis.zeros * f64::from(is_near | (nodes > 0.0));
            (places[near], entries[near]) = (nodes + ZERO_REACH, at);
            near += usize::from(is_near & (axis.zeros > 0.0));
        }
        stencils.fill(simd, &places, near, |_| &self.of_zero);
        for (turn, &at) in entries[..near].iter().enumerate() {
            sums[at] *= stencils
                .interpolate(simd, turn, &self.of_zero)
                .unwrap_or(1.0);
        }
        sums
    }
}

impl Cdf for KernelCdf<'_> {
    type Scratch = [Stencils; 2];

    fn n_genes(&self) -> usize {
        self.grid.axes.len()
    }

    #[inline(always)]
    fn apply<S: Simd>(
        &self,
        simd: S,
        genes: &[u32],
        values: &mut [f64],
        scratch: &mut [Stencils; 2],
    ) {
        let (grid, [stencils, around_zero]) = (self.grid, scratch);
        if grid.kernel == Kernel::Poisson {
            (values.iter_mut()).for_each(|value| *value = value.floor().max(0.0));
        }
        let (mut places, mut nodes) = ([0.0; BATCH], [&self.nodes[..0]; BATCH]);
        places[..values.len()].copy_from_slice(values);
        grid.to_units(&mut places);
        for ((place, nodes), &gene) in places.iter_mut().zip(&mut nodes).zip(genes) {
            let axis = &grid.axes[gene as usize];
            (*place, *nodes) = (axis.place(*place), &self.nodes[axis.offset..][..axis.len]);
        }
        stencils.fill(simd, &places, genes.len(), |at| nodes[at]);
        let of_zeros = self.of_zeros(simd, genes, values, around_zero);
        for (at, value) in values.iter_mut().enumerate() {
            *value = match stencils.interpolate(simd, at, nodes[at]) {
                Some(sum) => sum,
                None if places[at] < MARGIN as f64 => 0.0,
                None => grid.n_cells - grid.axes[genes[at] as usize].zeros,
            };
        }
        for (value, of_zeros) in values.iter_mut().zip(of_zeros) {
            *value = (*value + of_zeros) / grid.n_cells;
        }
    }
}
