//! How a Merge SOM treats the unobserved steps before the start of a sequence.

use std::str::FromStr;

use crate::support::{Error, Result, parse_choice};

/// The ramp ends once less than this fraction of the context is unobserved.
const MAX_UNOBSERVED_FRACTION: f64 = 1.0 / 120.0;
/// Bounds the ramp for `beta` near 1, so that short sequences still use their context.
const MAX_RAMP_LEN: i32 = 16;

/// The rule for the first steps of a sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InitialContext {
    /// The first context is the zero vector, as in the paper.
    Zero,
    /// The context counts only as far as it derives from observed steps.
    Missing,
}

impl FromStr for InitialContext {
    type Err = Error;

    fn from_str(value: &str) -> Result<Self> {
        let choices = [("missing", Self::Missing), ("zero", Self::Zero)];
        parse_choice("initial_context", value, &choices)
    }
}

impl InitialContext {
    /// Returns the factor on the context term of Eq. 1 and on the step size of Eq. 4, at positions
    /// `0..=K` of a sequence. The last is 1, and applies to all later positions.
    ///
    /// At position `t`, a fraction `beta^t` of the context is a guess. The factor is `(t / K)²`
    /// instead of `1 - beta^t`, because a wrong guess also selects wrong BMUs and so decays slower.
    pub(super) fn compute_scales(self, beta: f64) -> Vec<f64> {
        if self == Self::Zero {
            return vec![1.0];
        }
        let ramp_len = (1..MAX_RAMP_LEN)
            .find(|&position| beta.powi(position) < MAX_UNOBSERVED_FRACTION)
            .unwrap_or(MAX_RAMP_LEN);
        let get_scale = |position: i32| f64::from(position.pow(2)) / f64::from(ramp_len.pow(2));
        (0..=ramp_len).map(get_scale).collect()
    }
}
