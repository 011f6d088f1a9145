//! Round-robin scheduling of sequences.
//!
//! A step depends on the previous BMU of its own sequence only. Interleaving several sequences
//! overlaps these dependency chains, which keeps the CPU pipeline full.

use std::ops::Range;

use crate::data::SequenceLayout;
use crate::metric::BLOCK_SIZE;

/// One step of the sequence that occupies `slot`.
#[derive(Clone, Copy, Default)]
pub(super) struct ScheduledStep {
    /// Below [`BLOCK_SIZE`]. A slot is reused when its sequence ends.
    pub slot: usize,
    pub sequence: usize,
    /// The row index in the input.
    pub index: usize,
    sequence_end: usize,
}

impl ScheduledStep {
    #[inline(always)]
    fn from_sequence_start(layout: SequenceLayout, slot: usize, sequence: usize) -> Self {
        let Range { start, end } = layout.get_step_range(sequence);
        Self { slot, sequence, index: start, sequence_end: end }
    }

    #[inline(always)]
    pub fn ends_sequence(&self) -> bool {
        self.index + 1 == self.sequence_end
    }
}

/// Interleaves the steps of up to [`BLOCK_SIZE`] sequences.
pub(super) struct SequenceInterleaver<'a> {
    layout: SequenceLayout<'a>,
    queued_sequences: Range<usize>,
    /// The next step of each occupied slot.
    active: Vec<ScheduledStep>,
    /// The round-robin position in `active`.
    cursor: usize,
}

impl<'a> SequenceInterleaver<'a> {
    pub fn new(layout: SequenceLayout<'a>, mut sequences: Range<usize>) -> Self {
        let active = (0..BLOCK_SIZE)
            .zip(&mut sequences)
            .map(|(slot, sequence)| ScheduledStep::from_sequence_start(layout, slot, sequence))
            .collect();
        Self { layout, queued_sequences: sequences, active, cursor: 0 }
    }

    /// The number of occupied slots. Zero when all sequences have ended.
    pub fn n_active(&self) -> usize {
        self.active.len()
    }

    /// Writes the next `max_steps` steps, or all that remain, to `buffer` and returns them.
    ///
    /// The first [`Self::n_active`] steps are in distinct slots.
    #[inline(always)]
    pub fn schedule_steps<'b>(
        &mut self,
        max_steps: usize,
        buffer: &'b mut [ScheduledStep; BLOCK_SIZE],
    ) -> &'b [ScheduledStep] {
        for (n_scheduled, step) in buffer[..max_steps].iter_mut().enumerate() {
            if self.cursor >= self.active.len() {
                self.cursor = 0;
            }
            let Some(next_step) = self.active.get_mut(self.cursor) else {
                return &buffer[..n_scheduled];
            };
            *step = *next_step;
            if !next_step.ends_sequence() {
                *next_step = ScheduledStep { index: step.index + 1, ..*step };
            } else if let Some(sequence) = self.queued_sequences.next() {
                *next_step = ScheduledStep::from_sequence_start(self.layout, step.slot, sequence);
            } else {
                self.active.remove(self.cursor);
                continue;
            }
            self.cursor += 1;
        }
        &buffer[..max_steps]
    }
}
