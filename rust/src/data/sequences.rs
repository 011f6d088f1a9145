//! The division of consecutive steps into sequences.

use std::ops::Range;

use crate::support::{Error, Result};

/// Sequence boundaries, in the format of a CSR `indptr`. No sequence is empty.
#[derive(Clone, Copy)]
pub(crate) struct SequenceLayout<'a> {
    /// Shape `(n_sequences + 1,)`. If `None`, each step is a sequence of length 1.
    offsets: Option<&'a [usize]>,
    pub n_steps: usize,
}

impl<'a> SequenceLayout<'a> {
    /// Validates `offsets`. `name` identifies the data in error messages.
    pub fn new(name: &str, offsets: Option<&'a [usize]>, n_steps: usize) -> Result<Self> {
        if n_steps == 0 {
            return Err(Error::invalid_parameter(name, "at least one step long", "no steps"));
        }
        if let Some(offsets) = offsets
            && let Some(violation) = find_offset_violation(offsets, n_steps)
        {
            let expected = format!("strictly increasing from 0 to {n_steps}");
            return Err(Error::invalid_parameter("sequence_offsets", expected, violation));
        }
        Ok(Self { offsets, n_steps })
    }

    /// The number of sequences.
    pub fn len(&self) -> usize {
        self.offsets.map_or(self.n_steps, |offsets| offsets.len() - 1)
    }

    /// Returns the first step of `sequence`, or `n_steps` if `sequence == self.len()`.
    #[inline(always)]
    pub fn get_offset(&self, sequence: usize) -> usize {
        self.offsets.map_or(sequence, |offsets| offsets[sequence])
    }

    #[inline(always)]
    pub fn get_step_range(&self, sequence: usize) -> Range<usize> {
        self.get_offset(sequence)..self.get_offset(sequence + 1)
    }

    /// Returns the index of the sequence that contains `step`.
    pub fn find_sequence(&self, step: usize) -> usize {
        self.offsets.map_or(step, |offsets| offsets.partition_point(|&start| start <= step) - 1)
    }

    /// Returns at most `max_count` consecutive ranges of sequences, with similar numbers of steps.
    pub fn split_into_partitions(&self, max_count: usize) -> Vec<Range<usize>> {
        let find_start = |partition| self.find_sequence(partition * self.n_steps / max_count);
        let ranges =
            (0..max_count).map(|partition| find_start(partition)..find_start(partition + 1));
        ranges.filter(|range| !range.is_empty()).collect()
    }

    /// Yields consecutive ranges of sequences. All but the last have at least `min_steps` steps.
    pub fn split_into_chunks(self, min_steps: usize) -> impl Iterator<Item = Range<usize>> {
        let mut start = 0;
        std::iter::from_fn(move || {
            (start < self.len()).then(|| {
                let last_step = (self.get_offset(start) + min_steps).min(self.n_steps) - 1;
                let end = self.find_sequence(last_step) + 1;
                std::mem::replace(&mut start, end)..end
            })
        })
    }
}

/// Describes why `offsets` do not increase strictly from 0 to `n_steps`, or returns `None`.
fn find_offset_violation(offsets: &[usize], n_steps: usize) -> Option<String> {
    let (Some(&first), Some(&last)) = (offsets.first(), offsets.last()) else {
        return Some("an empty array".into());
    };
    if (first, last) != (0, n_steps) {
        return Some(format!("offsets from {first} to {last}"));
    }
    let [start, end] = offsets.array_windows().find(|[start, end]| start >= end)?;
    Some(format!("{start} followed by {end}"))
}
