//! A sort by value that takes linear time unless a few values dominate the range.

use std::cmp::Ordering;

use super::Entry;
use crate::simd::Real;
use crate::support::Result;

/// Below this length, the counters of a radix sort cost more than they save.
const MIN_RADIX_LEN: usize = 256;
const N_BUCKETS: usize = 256;

/// The scratch space of [`Self::sort_entries`].
#[derive(Default)]
pub(super) struct EntrySorter<T> {
    keys: Vec<u16>,
    scratch: Vec<Entry<T>>,
    scratch_digits: Vec<u8>,
}

impl<T: Real> EntrySorter<T> {
    /// Sorts `entries`, which have no NaN, by ascending value.
    ///
    /// A radix sort orders them by their position in the range, in 16 bits. Comparisons then order
    /// those with equal positions.
    pub fn sort_entries(&mut self, entries: &mut [Entry<T>]) -> Result<()> {
        let len = entries.len();
        if len < MIN_RADIX_LEN {
            sort_by_comparison(entries);
            return Ok(());
        }
        let (min, max) = find_range(entries);
        let scale = T::from_f64(u16::MAX.into()) / (max - min);
        let compute_key = |value: T| ((value - min) * scale).into_f64() as u16;
        self.keys.clear();
        self.keys.try_reserve(len)?;
        self.keys.extend(entries.iter().map(|&(value, _)| compute_key(value)));
        self.scratch.try_reserve(len.saturating_sub(self.scratch.len()))?;
        self.scratch.resize(len, entries[0]);
        self.scratch_digits.resize(len, 0);

        let [mut low_starts, mut high_starts] = compute_bucket_starts(&self.keys);
        for (&entry, key) in entries.iter().zip(&self.keys) {
            let [low, high] = key.to_le_bytes();
            let index = low_starts[low as usize];
            (self.scratch[index as usize], self.scratch_digits[index as usize]) = (entry, high);
            low_starts[low as usize] = index + 1;
        }
        for (&entry, &high) in self.scratch.iter().zip(&self.scratch_digits) {
            let index = high_starts[high as usize];
            entries[index as usize] = entry;
            high_starts[high as usize] = index + 1;
        }

        let mut next = 0;
        while let Some(offset) = entries[next..].array_windows().position(|[a, b]| a.0 > b.0) {
            let (before, after) = entries.split_at(next + offset);
            let key = compute_key(after[0].0);
            let has_key = |entry: &&Entry<T>| compute_key(entry.0) == key;
            let start = before.len() - before.iter().rev().take_while(has_key).count();
            next = before.len() + after.iter().take_while(has_key).count();
            sort_by_comparison(&mut entries[start..next]);
        }
        Ok(())
    }
}

fn sort_by_comparison<T: Real>(entries: &mut [Entry<T>]) {
    entries.sort_unstable_by(|(a, _), (b, _)| match (a < b, a > b) {
        (true, _) => Ordering::Less,
        (_, true) => Ordering::Greater,
        _ => Ordering::Equal,
    });
}

fn find_range<T: Real>(entries: &[Entry<T>]) -> (T, T) {
    entries.iter().fold((entries[0].0, entries[0].0), |(min, max), &(value, _)| {
        (if value < min { value } else { min }, if value > max { value } else { max })
    })
}

/// Returns the index of each bucket's first key, for the low and for the high byte.
fn compute_bucket_starts(keys: &[u16]) -> [[u32; N_BUCKETS]; 2] {
    let mut counts = [[0; N_BUCKETS]; 2];
    for [low, high] in keys.iter().map(|key| key.to_le_bytes()) {
        counts[0][low as usize] += 1;
        counts[1][high as usize] += 1;
    }
    counts.map(|counts| {
        let mut total = 0;
        counts.map(|count| {
            total += count;
            total - count
        })
    })
}
