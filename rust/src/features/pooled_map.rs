//! The responses of a Merge SOM's units to a sliding window, pooled over a sequence.
//!
//! One dot product per unit gives both its distance and its contrast, and windows are read in place.
//! SIMD lanes are consecutive units, so the contrasts are the difference of two shifted vectors.

use std::array;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use super::FeatureExtractor;
use crate::data::{Window, WindowedSequence};
use crate::metric::{Lerp, MergeMetric, add_squared_difference};
use crate::simd::{Argmin, CacheLine, LaneIndices, ScanOrder, splat};
use crate::support::{Result, allocate_zeroed, check_finite, check_length, check_positive};

const LANES: usize = 16;
/// The number of vectors whose sums are held in registers at once.
const GROUP_LINES: usize = 4;
const GROUP_UNITS: usize = GROUP_LINES * LANES;
/// The number of windows that share each load of the weights.
const BLOCK_WINDOWS: usize = 2;
/// The approximate maximum number of cached context terms, which take 64 MB.
const MAX_CACHED_TERMS: usize = 1 << 24;

/// One value for each of `GROUP_UNITS` consecutive units.
type Group = [CacheLine<f32>; GROUP_LINES];

/// A window and the Merge SOM that quantizes its vectors `s`.
///
/// The *contrast* of unit `i` is `s · (w[i + 1] - w[i])`, with `w[n_units] = 0`. The features have
/// shape `(4, n_units)`: the root of each unit's minimum distance `d`, the root of the fraction of
/// windows whose BMU it is, its maximum contrast, and the fraction of contrasts above its threshold.
pub struct PooledMap<'a> {
    window: Window,
    /// Row-major, of shape `(n_units, n_taps)`, where `n_taps` counts all channels.
    unit_weights: [&'a [f32]; 2],
    /// The input and context weights, each of shape `(n_groups, n_taps)`.
    grouped_weights: [Vec<Group>; 2],
    constants: Vec<GroupConstants>,
    metric: MergeMetric<f32>,
    beta: Lerp<f32>,
    n_units: usize,
}

struct GroupConstants {
    squared_norms: Group,
    thresholds: Group,
    lanes: [LaneIndices<f32>; GROUP_LINES],
}

/// The running statistics of one sequence.
#[derive(Clone, Copy, Default)]
struct GroupPools {
    min_distances: Group,
    max_contrasts: Group,
    counts: Group,
}

#[doc(hidden)]
pub struct Workspace {
    windowed: WindowedSequence<f32>,
    /// The unscaled `s · w` of a block of windows, of shape `(n_groups,)`.
    products: Vec<[Group; BLOCK_WINDOWS]>,
    pools: Vec<GroupPools>,
    hit_counts: Vec<u32>,
    /// A direct-mapped cache of `‖q - c‖²`, of shape `(n_slots, n_groups)`.
    context_terms: Vec<Group>,
    /// The previous BMU of each slot, where `n_units` is the start of a sequence.
    cached_bmus: Vec<Option<usize>>,
}

impl<'a> PooledMap<'a> {
    /// `weights` and `context_weights` are row-major, of shape `(n_units, window.n_outputs())`, and
    /// `thresholds` has shape `(n_units,)`. A sequence starts with the zero context.
    pub fn new(
        window: Window,
        weights: &'a [f32],
        context_weights: &'a [f32],
        alpha: f64,
        beta: f64,
        thresholds: &[f32],
    ) -> Result<Self> {
        let (n_units, n_taps) = (thresholds.len(), window.n_outputs());
        check_positive("len(thresholds)", n_units as f64)?;
        check_positive("len(channels) * taps", n_taps as f64)?;
        for (name, values) in [("weights", weights), ("context_weights", context_weights)] {
            check_length(name, values.len(), n_units.saturating_mul(n_taps))?;
            check_finite(name, values)?;
        }
        let first_units = (0..n_units).step_by(GROUP_UNITS);
        let create_group = |first_unit: usize, get_value: &dyn Fn(usize) -> f32| -> Group {
            let mut group = Group::default();
            for unit in first_unit..n_units.min(first_unit + GROUP_UNITS) {
                group[unit / LANES % GROUP_LINES][unit % LANES] = get_value(unit);
            }
            group
        };
        let grouped_weights = [weights, context_weights].map(|weights| {
            let columns =
                first_units.clone().flat_map(|unit| (0..n_taps).map(move |tap| (unit, tap)));
            columns
                .map(|(first, tap)| create_group(first, &|unit| weights[unit * n_taps + tap]))
                .collect()
        });
        let create_constants = |first_unit| GroupConstants {
            squared_norms: create_group(first_unit, &|unit| {
                weights[unit * n_taps..][..n_taps].iter().map(|weight| weight * weight).sum()
            }),
            thresholds: create_group(first_unit, &|unit| thresholds[unit]),
            lanes: array::from_fn(|line| {
                let first_unit = first_unit + line * LANES;
                LaneIndices::from_fn(|lane| Some(first_unit + lane).filter(|&unit| unit < n_units))
            }),
        };
        Ok(Self {
            window,
            unit_weights: [weights, context_weights],
            grouped_weights,
            constants: first_units.map(create_constants).collect(),
            metric: MergeMetric::new(alpha)?,
            beta: Lerp::new("beta", beta)?,
            n_units,
        })
    }

    /// Writes `‖q - c‖²` of every unit, for the context `q` that follows `previous_bmu`.
    #[inline(never)]
    fn compute_context_terms<S: Simd>(&self, simd: S, previous_bmu: usize, terms: &mut [Group]) {
        let n_taps = self.window.n_outputs();
        simd.vectorize(
            #[inline(always)]
            || {
                for (terms, columns) in terms.iter_mut().zip(self.grouped_weights[1].chunks(n_taps))
                {
                    *terms = Group::default();
                    for (index, column) in (previous_bmu * n_taps..).zip(columns) {
                        let [w, c] =
                            self.unit_weights.map(|weights| *weights.get(index).unwrap_or(&0.0));
                        let context = splat(simd, self.beta.interpolate(w, c));
                        for (term, line) in terms.iter_mut().zip(column) {
                            let (sum, weights) = (term.load(simd), line.load(simd));
                            term.store(add_squared_difference::<S, f32, false>(
                                sum, context, weights,
                            ));
                        }
                    }
                }
            },
        );
    }

    /// Returns `s · w` for the units of `group`, and for the window `s` at each of `steps`.
    #[inline(always)]
    fn compute_products<S: Simd, const CENTERED: bool>(
        &self,
        simd: S,
        group: usize,
        windowed: &WindowedSequence<f32>,
        steps: [usize; BLOCK_WINDOWS],
    ) -> [[f32x16<S>; GROUP_LINES]; BLOCK_WINDOWS] {
        let (n_channels, n_taps) = (self.window.channels.len(), self.window.taps);
        let mut products = [[splat(simd, 0.0_f32); GROUP_LINES]; BLOCK_WINDOWS];
        for channel in 0..n_channels {
            let columns = &self.grouped_weights[0][(group * n_channels + channel) * n_taps..];
            let mut taps: [(&[f32], f32); BLOCK_WINDOWS] = [(&[], 0.0); BLOCK_WINDOWS];
            for window in 0..BLOCK_WINDOWS {
                let (values, mean) = windowed.get_taps(channel, steps[window]);
                // Equal lengths leave one bounds check per tap.
                taps[window] = (&values[..(n_taps - 1) * windowed.spacing + 1], mean);
            }
            for (tap, column) in columns[..n_taps].iter().enumerate() {
                for window in 0..BLOCK_WINDOWS {
                    let (values, mean) = taps[window];
                    let mut value = splat(simd, values[tap * windowed.spacing]);
                    if CENTERED {
                        value -= mean;
                    }
                    for line in 0..GROUP_LINES {
                        products[window][line] =
                            value.mul_add(column[line].load(simd), products[window][line]);
                    }
                }
            }
        }
        products
    }

    /// Updates the pools and hit counts of `workspace` with each window of its sequence.
    #[inline(always)]
    fn pool_windows<S: Simd, const CENTERED: bool>(
        &self,
        simd: S,
        n_steps: usize,
        workspace: &mut Workspace,
    ) {
        let Workspace { windowed, products, pools, hit_counts, context_terms, cached_bmus } =
            workspace;
        let (zero, one) = (splat(simd, 0.0_f32), splat(simd, 1.0_f32));
        let (hop, n_groups) = (self.window.hop.min(n_steps), pools.len());
        let last_step = (n_steps - 1) / hop * hop;
        let mut bmu = self.n_units;
        for (index, step) in (0..n_steps).step_by(hop).enumerate() {
            if index % BLOCK_WINDOWS == 0 {
                let steps = array::from_fn(|window| last_step.min(step + window * hop));
                for (group, stored) in products.iter_mut().enumerate() {
                    let sums = self.compute_products::<S, CENTERED>(simd, group, windowed, steps);
                    for window in 0..BLOCK_WINDOWS {
                        for line in 0..GROUP_LINES {
                            stored[window][line].store(sums[window][line]);
                        }
                    }
                }
            }
            let slot = bmu & (cached_bmus.len() - 1);
            let terms = &mut context_terms[slot * n_groups..][..n_groups];
            if cached_bmus[slot] != Some(bmu) {
                self.compute_context_terms(simd, bmu, terms);
                cached_bmus[slot] = Some(bmu);
            }
            let (scale, squared_norm) = (windowed.scales[step], windowed.squared_norms[step]);
            // Each contrast needs the next unit's product, so the scan descends.
            let (mut argmin, mut next_products) = (Argmin::<S, f32>::new(simd), zero);
            for group in (0..n_groups).rev() {
                let (constants, pools) = (&self.constants[group], &mut pools[group]);
                let group_products = &products[group][index % BLOCK_WINDOWS];
                for line in (0..GROUP_LINES).rev() {
                    let products = group_products[line].load(simd) * scale;
                    let contrasts = products.slide::<1>(next_products) - products;
                    next_products = products;
                    let is_above = contrasts.simd_gt(constants.thresholds[line].load(simd));
                    let (maxima, counts) =
                        (&mut pools.max_contrasts[line], &mut pools.counts[line]);
                    maxima.store(maxima.load(simd).max(contrasts));
                    counts.store(counts.load(simd) + is_above.select(one, zero));

                    let norms = constants.squared_norms[line].load(simd) + squared_norm;
                    let input_terms = products.mul_add(-2.0, norms);
                    let distances =
                        self.metric.combine_terms(input_terms, terms[group][line].load(simd));
                    argmin.update_ordered(distances, &constants.lanes[line], ScanOrder::Descending);
                    let minima = &mut pools.min_distances[line];
                    minima.store(minima.load(simd).min(distances));
                }
            }
            // The limit applies only if distances overflow.
            bmu = argmin.get_match().index.min(self.n_units - 1);
            hit_counts[bmu] += 1;
        }
    }
}

impl FeatureExtractor for PooledMap<'_> {
    type Workspace = Workspace;

    fn n_outputs(&self) -> usize {
        4 * self.n_units
    }

    fn create_workspace(&self, n_channels: usize) -> Result<Workspace> {
        self.window.check_parameters(n_channels)?;
        let n_groups = self.constants.len();
        let n_slots = (self.n_units + 1).min(MAX_CACHED_TERMS / self.n_units).next_power_of_two();
        Ok(Workspace {
            windowed: WindowedSequence::default(),
            products: allocate_zeroed(n_groups)?,
            pools: allocate_zeroed(n_groups)?,
            hit_counts: allocate_zeroed(self.n_units)?,
            context_terms: allocate_zeroed(n_slots * n_groups)?,
            cached_bmus: allocate_zeroed(n_slots)?,
        })
    }

    fn write_features(
        &self,
        sequence: &[f32],
        n_channels: usize,
        workspace: &mut Workspace,
        output: &mut [f32],
    ) {
        let n_steps = sequence.len() / n_channels;
        let fraction = 1.0 / n_steps.div_ceil(self.window.hop) as f32;
        let fill_group = |value: f32| [CacheLine::from_fn(|_| value); GROUP_LINES];
        dispatch!(Level::new(), simd => {
            self.window.prepare_sequence(simd, sequence, n_channels, &mut workspace.windowed);
            workspace.hit_counts.fill(0);
            workspace.pools.fill(GroupPools {
                min_distances: fill_group(f32::INFINITY),
                max_contrasts: fill_group(f32::NEG_INFINITY),
                counts: fill_group(0.0),
            });
            match self.window.subtract_mean {
                true => self.pool_windows::<_, true>(simd, n_steps, workspace),
                false => self.pool_windows::<_, false>(simd, n_steps, workspace),
            }

            let (distances, output) = output.split_at_mut(self.n_units);
            let (hits, output) = output.split_at_mut(self.n_units);
            let (contrasts, fractions) = output.split_at_mut(self.n_units);
            for (hit, &count) in hits.iter_mut().zip(&workspace.hit_counts) {
                *hit = (count as f32 * fraction).sqrt();
            }
            for first_unit in (0..self.n_units).step_by(LANES) {
                let pools = &workspace.pools[first_unit / GROUP_UNITS];
                let line = first_unit / LANES % GROUP_LINES;
                // Rounding can make a distance slightly negative.
                let roots = pools.min_distances[line].load(simd).max(0.0).sqrt();
                store_lanes(roots, &mut distances[first_unit..]);
                store_lanes(pools.max_contrasts[line].load(simd), &mut contrasts[first_unit..]);
                store_lanes(pools.counts[line].load(simd) * fraction, &mut fractions[first_unit..]);
            }
        });
    }
}

/// Writes as many lanes of `vector` as fit in `output`.
#[inline(always)]
fn store_lanes<S: Simd>(vector: f32x16<S>, output: &mut [f32]) {
    match output.get_mut(..LANES) {
        Some(lanes) => vector.store_slice(lanes),
        None => output.copy_from_slice(&vector.as_slice()[..output.len()]),
    }
}
