//! Rounding of a group of rows to 8-bit codes, with a bound on the error. SIMD lanes are rows.

use fearless_simd::{f32x16, i32x16, prelude::*};

use crate::metric::compute_difference;
use crate::search::words::{Encoding, GROUP_SIZE, ROUNDING_SHIFT, WordLine};
use crate::simd::{CacheLine, Real, load_vector, splat, transpose_matrix};
use crate::support::{Result, allocate_zeroed};

/// Limits on a row's largest centered magnitude, relative to the codebook's. Within them, no
/// score overflows or is subnormal in `f32`.
const MIN_MAGNITUDE: f32 = 1e-6;
const MAX_MAGNITUDE: f32 = 1e9;

/// Rounded rows `x' = step × codes`. Lengths are relative to the codebook's largest magnitude.
#[derive(Clone, Copy, Default)]
pub(super) struct QuantizedGroup {
    pub steps: CacheLine<f32>,
    /// Lower bounds on `‖x'‖²`.
    pub squared_norms: CacheLine<f32>,
    /// Lower bounds on `‖x‖² - tolerance ‖x'‖²`.
    pub unrounded_squared_norms: CacheLine<f32>,
    /// Positive upper bounds on `‖x'‖`.
    pub norms: CacheLine<f32>,
    /// Upper bounds on `‖x - x'‖`. Infinity for a row that is too large to quantize.
    pub errors: CacheLine<f32>,
}

/// The origin and the unit of length that inputs and units share.
pub(super) struct Quantizer<T> {
    /// The mean of the units, of shape `(n_features,)`.
    center: Vec<T>,
    /// The reciprocal of the largest centered magnitude in the codebook.
    inverse_scale: T,
    tolerance: f32,
    /// A bound on the error norm from centering and scaling, in steps.
    scaling_error: f32,
    /// A bound on the error of a squared distance from underflow.
    underflow_error: T,
}

impl<T: Real> Quantizer<T> {
    /// `weights` is row-major, with `n_features >= GROUP_SIZE`.
    #[inline(always)]
    pub fn new(weights: &[T], n_features: usize) -> Result<Self> {
        let mut center: Vec<T> = allocate_zeroed(n_features)?;
        let [mut minima, mut maxima] = [(); 2].map(|()| weights[..n_features].to_vec());
        for row in weights.chunks_exact(n_features) {
            let statistics = center.iter_mut().zip(&mut minima).zip(&mut maxima);
            for (((sum, min), max), &weight) in statistics.zip(row) {
                (*sum, *min, *max) = (*sum + weight, min.min(weight), max.max(weight));
            }
        }
        let n_units = T::from_f64((weights.len() / n_features) as f64);
        let mut scale = T::min_positive_value().sqrt();
        for ((mean, min), max) in center.iter_mut().zip(minima).zip(maxima) {
            *mean /= n_units;
            scale = scale.max(max - *mean).max(*mean - min);
        }
        Ok(Self {
            center,
            inverse_scale: scale.recip(),
            tolerance: (n_features as f32 + 32.0) * f32::EPSILON,
            scaling_error: 4.0 * 127.0 * f32::EPSILON * (n_features as f32).sqrt(),
            underflow_error: T::from_f64(n_features as f64) * T::min_positive_value(),
        })
    }

    /// Allocates the `columns` of [`Self::quantize_group`].
    pub fn allocate_columns(&self) -> Result<Vec<CacheLine<f32>>> {
        allocate_zeroed(self.center.len().next_multiple_of(4))
    }

    /// Returns a bound on the true distance of any unit whose computed squared distance is at most
    /// `squared_distance`, in the unit of length of a [`QuantizedGroup`].
    #[inline(always)]
    pub fn compute_radius(&self, squared_distance: T) -> f32 {
        let radius = (squared_distance + self.underflow_error).sqrt() * self.inverse_scale;
        radius.into_f64() as f32 * (1.0 + 2.0 * self.tolerance)
    }

    /// Writes the codes of `rows` to `words`. A NaN, and the padding of the last word, have the
    /// code zero. `columns` is a workspace.
    #[inline(never)]
    pub fn quantize_group<S: Simd>(
        &self,
        simd: S,
        rows: &[&[T]; GROUP_SIZE],
        encoding: Encoding,
        columns: &mut [CacheLine<f32>],
        words: &mut [WordLine],
    ) -> QuantizedGroup {
        simd.vectorize(
            #[inline(always)]
            || {
                let magnitudes = self.transpose_rows(simd, rows, columns).max(MIN_MAGNITUDE);
                let max_code = f32x16::splat(simd, encoding.max_code.into());
                // The columns hold `center - row`, hence the sign.
                let factors = -max_code / magnitudes;
                // Signed codes get an offset too, so that no byte borrows from the next.
                let (offset, sign_bits) = match encoding.offset {
                    0 => (128, i32::from_ne_bytes([0x80; 4])),
                    offset => (offset, 0),
                };
                let shift = ROUNDING_SHIFT + f32::from(offset);
                let shift_bits = ROUNDING_SHIFT.to_bits().wrapping_mul(0x0101_0101).cast_signed();
                let zero = f32x16::splat(simd, 0.0);
                let [mut value_squares, mut code_squares, mut error_squares] = [[zero; 2]; 3];
                for (lines, word) in columns.as_chunks::<4>().0.iter().zip(words) {
                    let mut bytes = i32x16::splat(simd, shift_bits.wrapping_neg());
                    for (byte, line) in lines.iter().enumerate() {
                        let values = line.load(simd) * factors;
                        let shifted = values + shift;
                        let codes = shifted - shift;
                        let errors = values - codes;
                        bytes += shifted.bitcast::<i32x16<S>>() << (8 * byte as u32);
                        value_squares[byte % 2] = values.mul_add(values, value_squares[byte % 2]);
                        code_squares[byte % 2] = codes.mul_add(codes, code_squares[byte % 2]);
                        error_squares[byte % 2] = errors.mul_add(errors, error_squares[byte % 2]);
                    }
                    (bytes ^ sign_bits).store_array(&mut word.0);
                }

                let steps = magnitudes / max_code;
                let squared_norms = steps * steps * (code_squares[0] + code_squares[1]);
                let errors = (error_squares[0] + error_squares[1]).sqrt() + self.scaling_error;
                let errors = steps * errors * (1.0 + 2.0 * self.tolerance);
                let is_valid = magnitudes.simd_le(MAX_MAGNITUDE);
                let mut group = QuantizedGroup::default();
                group.steps.store(is_valid.select(steps, zero));
                group
                    .squared_norms
                    .store(is_valid.select(squared_norms * (1.0 - self.tolerance), zero));
                let unrounded = steps * steps * (value_squares[0] + value_squares[1]);
                let unrounded = unrounded - (unrounded + squared_norms) * self.tolerance;
                group.unrounded_squared_norms.store(is_valid.select(unrounded, zero));
                group.norms.store((squared_norms.sqrt() + steps) * (1.0 + 2.0 * self.tolerance));
                group.errors.store(is_valid.select(errors, f32x16::splat(simd, f32::INFINITY)));
                group
            },
        )
    }

    /// Writes the scaled `center - row` of each feature to `columns`, and returns the largest
    /// magnitude of each row.
    #[inline(always)]
    fn transpose_rows<S: Simd>(
        &self,
        simd: S,
        rows: &[&[T]; GROUP_SIZE],
        columns: &mut [CacheLine<f32>],
    ) -> f32x16<S> {
        let (n_features, zero) = (self.center.len(), splat(simd, 0f32));
        // With equal lengths, one bounds check serves all rows.
        let mut rows = *rows;
        rows.iter_mut().for_each(|row| *row = &row[..n_features]);
        let mut maxima = [zero; 4];
        for start in (0..n_features).step_by(GROUP_SIZE) {
            // The last vector may overlap the one before.
            let start = start.min(n_features - GROUP_SIZE);
            let mut matrix = [zero; GROUP_SIZE];
            for row in 0..GROUP_SIZE {
                matrix[row] = T::collect_f32(
                    #[inline(always)]
                    |offset| {
                        let values = load_vector(simd, &rows[row][..n_features], start + offset);
                        let center = load_vector(simd, &self.center, start + offset);
                        compute_difference::<S, T, true>(values, center) * self.inverse_scale
                    },
                );
            }
            let matrix = transpose_matrix::<S, f32>(matrix);
            for (index, line) in columns[start..][..GROUP_SIZE].iter_mut().enumerate() {
                line.store(matrix[index]);
                maxima[index % 4] = maxima[index % 4].max(matrix[index].abs());
            }
        }
        maxima[0].max(maxima[1]).max(maxima[2].max(maxima[3]))
    }
}
