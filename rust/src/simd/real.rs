//! The float types that the kernels are generic over.

use fearless_simd::{f32x16, f64x8, prelude::*};
use num_traits::Float;

/// `f32` or `f64`.
pub trait Real: SimdFloatElement + Float + Send + Sync + 'static {
    /// The number of values in 64 bytes.
    const LANES: usize;
    /// `LANES` values in memory.
    type Array: Copy + Default + AsRef<[Self]> + AsMut<[Self]> + Send + Sync;
    /// `LANES` values in registers. The width is the same at every SIMD level, so the order of
    /// additions is too.
    type Vector<S: Simd>: SimdFloat<S, Element = Self, Array = Self::Array>;

    /// Rounds `value` to the nearest value of this type.
    fn from_f64(value: f64) -> Self;
    /// Converts to `f64` without loss.
    fn into_f64(self) -> f64;
    /// Encodes `index` in the bits of a float, so that a float lane can carry it. The encoding
    /// is strictly increasing.
    #[doc(hidden)]
    fn encode_index(index: usize) -> Self;
    /// Inverts [`Self::encode_index`], faster than a float-to-integer conversion.
    #[doc(hidden)]
    fn decode_index(self) -> usize;
    /// Rounds 16 values to `f32`. `load(offset)` returns the vector that starts at `offset`.
    #[doc(hidden)]
    fn collect_f32<S: Simd>(load: impl Fn(usize) -> Self::Vector<S>) -> f32x16<S>;
}

macro_rules! impl_real {
    ($scalar:ty, $bits:ty, $vector:ident, $lanes:literal, |$load:ident| $collect_f32:expr) => {
        impl Real for $scalar {
            const LANES: usize = $lanes;
            type Array = [$scalar; $lanes];
            type Vector<S: Simd> = $vector<S>;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $scalar
            }

            #[inline(always)]
            fn into_f64(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn encode_index(index: usize) -> Self {
                Self::from_bits(Self::to_bits(1.0) + index as $bits)
            }

            #[inline(always)]
            fn decode_index(self) -> usize {
                (self.to_bits() - Self::to_bits(1.0)) as usize
            }

            #[inline(always)]
            fn collect_f32<S: Simd>($load: impl Fn(usize) -> $vector<S>) -> f32x16<S> {
                $collect_f32
            }
        }
    };
}

impl_real!(f32, u32, f32x16, 16, |load| load(0));
impl_real!(f64, u64, f64x8, 8, |load| load(0).narrow(load(8)));

/// Broadcasts `value` to every lane.
#[inline(always)]
pub(crate) fn splat<S: Simd, T: Real>(simd: S, value: T) -> T::Vector<S> {
    T::Vector::splat(simd, value)
}

/// Loads `values[start..start + T::LANES]`.
#[inline(always)]
pub(crate) fn load_vector<S: Simd, T: Real>(simd: S, values: &[T], start: usize) -> T::Vector<S> {
    T::Vector::from_slice(simd, &values[start..][..T::LANES])
}
