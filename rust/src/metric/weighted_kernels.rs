//! The distances of a [`Metric`] to tiles of units that are in the data's coordinates.

use fearless_simd::prelude::*;

use super::tile_distances::{TileKernel, compute_blocked};
use super::{BLOCK_SIZE, Metric, MetricKind, TileView, compute_difference};
use crate::simd::{CacheLine, Real, splat};

/// `factor` times the weighted sum of the absolute differences, or of the `SQUARED` ones.
#[derive(Clone, Copy)]
struct DifferenceKernel<'a, T, const SQUARED: bool, const MISSING: bool> {
    feature_weights: &'a [T],
    factor: T,
}

impl<S: Simd, T: Real, const SQUARED: bool, const MISSING: bool> TileKernel<S, T>
    for DifferenceKernel<'_, T, SQUARED, MISSING>
{
    type Sums = T::Vector<S>;

    #[inline(always)]
    fn start_sums(self, simd: S) -> Self::Sums {
        splat(simd, T::zero())
    }

    #[inline(always)]
    fn add_feature(
        self,
        sums: Self::Sums,
        feature: usize,
        input: T::Vector<S>,
        weights: T::Vector<S>,
    ) -> Self::Sums {
        let difference = compute_difference::<S, T, MISSING>(input, weights);
        let term = if SQUARED { difference * difference } else { difference.abs() };
        term.mul_add(splat(input.token(), self.feature_weights[feature]), sums)
    }

    #[inline(always)]
    fn finish_sums(self, sums: Self::Sums) -> T::Vector<S> {
        sums * self.factor
    }
}

/// The angular distance over the observed features of a normalized input.
#[derive(Clone, Copy)]
struct IncompleteAngleKernel<'a, T>(&'a Metric<T>);

impl<S: Simd, T: Real> TileKernel<S, T> for IncompleteAngleKernel<'_, T> {
    /// The weighted sums of 1, `w`, `w²` and `s w`.
    type Sums = [T::Vector<S>; 4];

    #[inline(always)]
    fn start_sums(self, simd: S) -> Self::Sums {
        [splat(simd, T::zero()); 4]
    }

    #[inline(always)]
    fn add_feature(
        self,
        [count, sum, squares, product]: Self::Sums,
        feature: usize,
        input: T::Vector<S>,
        weights: T::Vector<S>,
    ) -> Self::Sums {
        let (simd, is_missing) = (input.token(), input.is_nan());
        let zero = splat(simd, T::zero());
        let factor = is_missing.select(zero, splat(simd, self.0.feature_weights[feature]));
        let weighted = weights * factor;
        let product = weighted.mul_add(is_missing.select(zero, input), product);
        [count + factor, sum + weighted, weighted.mul_add(weights, squares), product]
    }

    #[inline(always)]
    fn finish_sums(self, [count, sum, squares, product]: Self::Sums) -> T::Vector<S> {
        let (zero, one) = (splat(sum.token(), T::zero()), splat(sum.token(), T::one()));
        let is_centered = self.0.kind == MetricKind::Correlation;
        let squared_norm = if is_centered { squares - sum * sum / count } else { squares };
        let has_direction = squared_norm.simd_gt(squares * (T::epsilon() * T::from_f64(64.0)));
        let distances = (one - product / squared_norm.sqrt()).max(zero).min(one + one);
        has_direction.select(distances, one)
    }
}

impl<T: Real> Metric<T> {
    /// Writes `d` from each of `inputs` to every unit. `output` has shape `(inputs.len(), n_tiles)`.
    ///
    /// For an angular metric, the inputs and the units must be normalized.
    #[inline(never)]
    pub(crate) fn compute_distances<S: Simd>(
        &self,
        simd: S,
        units: TileView<T>,
        inputs: &[&[T]],
        has_missing: bool,
        output: &mut [CacheLine<T>],
    ) {
        let feature_weights = &self.feature_weights[..units.n_features];
        let factor = if self.is_angular() { T::from_f64(0.5) } else { T::one() };
        // The block size is the number of inputs that share each load of a tile.
        macro_rules! run_kernel {
            ($kernel:expr, $block_size:expr) => {
                simd.vectorize(
                    #[inline(always)]
                    || compute_blocked::<S, T, $block_size>(simd, $kernel, units, inputs, output),
                )
            };
            ($squared:literal, $missing:literal, $block_size:expr) => {
                run_kernel!(
                    DifferenceKernel::<T, $squared, $missing> { feature_weights, factor },
                    $block_size
                )
            };
        }
        match (self.kind, has_missing) {
            (MetricKind::Manhattan, false) if const { S::f32s::LEN == 16 } => {
                run_kernel!(false, false, BLOCK_SIZE)
            }
            (MetricKind::Manhattan, false) => run_kernel!(false, false, 4),
            (MetricKind::Manhattan, true) => run_kernel!(false, true, 4),
            (_, false) => run_kernel!(true, false, 2),
            (MetricKind::Euclidean, true) => run_kernel!(true, true, 2),
            (_, true) => run_kernel!(IncompleteAngleKernel(self), 2),
        }
    }

    /// Normalizes the units of one tile, and returns their previous squared norms. A unit without
    /// a direction becomes zero.
    ///
    /// A tile that is normalized within `tolerance` is unchanged.
    #[inline(always)]
    pub(crate) fn normalize_tile<S: Simd>(
        &self,
        simd: S,
        lines: &mut [CacheLine<T>],
        tolerance: T,
    ) -> T::Vector<S> {
        let (zero, one) = (splat(simd, T::zero()), splat(simd, T::one()));
        let mut offsets = zero;
        if self.kind == MetricKind::Correlation {
            let pivots = lines[self.first_active].load(simd);
            let sums = self.sum_lines::<S, false>(simd, lines, pivots);
            offsets = pivots + sums * T::from_f64(self.weight_sum.recip());
        }
        let squared_norms = self.sum_lines::<S, true>(simd, lines, offsets);
        let has_direction = squared_norms.simd_gt(splat(simd, T::min_positive_value()));
        let errors = has_direction.select((squared_norms - one).abs(), zero)
            + offsets.abs() * T::from_f64(self.weight_sum.sqrt());
        if errors.reduce_max() >= tolerance {
            let scales = has_direction.select(one / squared_norms.sqrt(), zero);
            for (line, &weight) in lines.iter_mut().zip(&self.feature_weights) {
                if weight > T::zero() {
                    line.store((line.load(simd) - offsets) * scales);
                }
            }
        }
        squared_norms
    }

    /// Returns the weighted sum of `lines - centers` in each lane, or of its squares.
    #[inline(always)]
    fn sum_lines<S: Simd, const SQUARED: bool>(
        &self,
        simd: S,
        lines: &[CacheLine<T>],
        centers: T::Vector<S>,
    ) -> T::Vector<S> {
        let mut sums = [splat(simd, T::zero()); 4];
        for (lines, weights) in lines.chunks(4).zip(self.feature_weights.chunks(4)) {
            for (index, sum) in sums.iter_mut().enumerate() {
                if let (Some(line), Some(&weight)) = (lines.get(index), weights.get(index)) {
                    let deviations = line.load(simd) - centers;
                    let terms = if SQUARED { deviations * deviations } else { deviations };
                    *sum = terms.mul_add(splat(simd, weight), *sum);
                }
            }
        }
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }
}
