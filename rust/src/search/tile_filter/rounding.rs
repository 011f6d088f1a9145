//! Rounding to 8-bit codes with one scale for all rows. SIMD lanes are rows.

use fearless_simd::{f32x16, i32x16, prelude::*};

use crate::search::words::{GROUP_SIZE, ROUNDING_SHIFT, WordLine};
use crate::simd::{CacheLine, Real, load_vector};

/// The number of features that one step of a transpose reads from each row.
pub(super) const CHUNK_LEN: usize = 8;

/// The rounded rows `x'` of a group.
#[derive(Clone, Copy)]
pub(super) struct RoundedGroup<S: Simd> {
    pub squared_norms: f32x16<S>,
    /// Upper bounds on `‖x - x'‖`, except for the factor `1 + tolerance`.
    pub errors: f32x16<S>,
}

/// Rounds `columns`, one line for each of `4 * words.len()` features, to codes of magnitude
/// `max_code` or less. It writes the codes to `columns`, and `code + offset` to the bytes of `words`.
#[inline(always)]
pub(super) fn round_columns<S: Simd>(
    simd: S,
    columns: &mut [CacheLine<f32>],
    (max_code, offset): (f32, u8),
    words: &mut [WordLine],
) -> RoundedGroup<S> {
    let shift = ROUNDING_SHIFT + f32::from(offset);
    let [mut code_squares, mut error_squares] = [[f32x16::splat(simd, 0.0); 2]; 2];
    for (lines, word) in columns.as_chunks_mut::<4>().0.iter_mut().zip(words) {
        let mut bytes = i32x16::splat(simd, 0);
        for (byte, line) in lines.iter_mut().enumerate() {
            let values = line.load(simd);
            let shifted = values.min(max_code).max(-max_code) + shift;
            let codes = shifted - shift;
            let errors = values - codes;
            line.store(codes);
            bytes |= (shifted.bitcast::<i32x16<S>>() & 0xff) << (8 * byte as u32);
            code_squares[byte % 2] = codes.mul_add(codes, code_squares[byte % 2]);
            error_squares[byte % 2] = errors.mul_add(errors, error_squares[byte % 2]);
        }
        bytes.store_array(&mut word.0);
    }
    let scaling_error = 4.0 * f32::EPSILON * max_code * (columns.len() as f32).sqrt();
    RoundedGroup {
        squared_norms: code_squares[0] + code_squares[1],
        errors: (error_squares[0] + error_squares[1]).sqrt() + scaling_error,
    }
}

/// Writes `(row - center) * scale` of each feature to `columns`. Rows have at least [`CHUNK_LEN`]
/// features.
#[inline(always)]
pub(super) fn transpose_rows<S: Simd, T: Real>(
    simd: S,
    rows: &[&[T]; GROUP_SIZE],
    (center, scale): (&[T], T),
    columns: &mut [CacheLine<f32>],
) {
    let n_features = center.len();
    // With equal lengths, one bounds check serves all rows.
    let mut rows = *rows;
    rows.iter_mut().for_each(|row| *row = &row[..n_features]);
    for start in (0..n_features).step_by(CHUNK_LEN) {
        // The last chunk may overlap the one before.
        let start = start.min(n_features - CHUNK_LEN);
        let centers = concatenate_chunks(center, center, start);
        let mut matrix = [f32x16::splat(simd, 0.0); CHUNK_LEN];
        for pair in 0..CHUNK_LEN {
            let (first, second) = (rows[2 * pair], rows[2 * pair + 1]);
            let values = concatenate_chunks(&first[..n_features], &second[..n_features], start);
            matrix[pair] = T::collect_f32(
                #[inline(always)]
                |offset| {
                    (load_vector(simd, &values, offset) - load_vector(simd, &centers, offset))
                        * scale
                },
            );
        }
        // Each perfect shuffle rotates the bits of an element's flat index by one.
        for _ in 0..GROUP_SIZE.ilog2() {
            let previous = matrix;
            for pair in 0..CHUNK_LEN / 2 {
                (matrix[2 * pair], matrix[2 * pair + 1]) =
                    previous[pair].interleave(previous[pair + CHUNK_LEN / 2]);
            }
        }
        for (line, column) in columns[start..][..CHUNK_LEN].iter_mut().zip(matrix) {
            line.store(column);
        }
    }
}

/// Returns the [`CHUNK_LEN`] values from `start` on of `first`, and then those of `second`.
#[inline(always)]
fn concatenate_chunks<T: Real>(first: &[T], second: &[T], start: usize) -> [T; 2 * CHUNK_LEN] {
    let mut values = [T::zero(); 2 * CHUNK_LEN];
    values[..CHUNK_LEN].copy_from_slice(&first[start..][..CHUNK_LEN]);
    values[CHUNK_LEN..].copy_from_slice(&second[start..][..CHUNK_LEN]);
    values
}

/// Converts a vector to [`GROUP_SIZE`] lanes of `f32`, repeating it if it has fewer.
#[inline(always)]
pub(super) fn convert_lanes<S: Simd, T: Real>(values: T::Vector<S>) -> f32x16<S> {
    T::collect_f32(
        #[inline(always)]
        |_| values,
    )
}

/// Returns two 16-bit integers per lane as one word.
#[inline(always)]
pub(super) fn pack_halves<S: Simd>([low, high]: [i32x16<S>; 2]) -> i32x16<S> {
    (low & 0xffff) | (high << 16)
}
