//! A ring buffer of recent values, and the block averages that windows read from it.

/// The last `capacity` values of several signals. NaN is a missing value.
///
/// Each value is stored twice, `capacity` apart, so that every window is one contiguous slice.
#[derive(Clone, Debug)]
pub(crate) struct SignalHistory {
    /// Shape `(n_signals, 2 * capacity)`.
    pub values: Vec<f32>,
    capacity: usize,
    /// The index of the newest value, below `capacity`.
    head: usize,
}

impl SignalHistory {
    /// Creates a history in which every value is missing.
    pub fn new(n_signals: usize, capacity: usize) -> Self {
        Self { values: vec![f32::NAN; n_signals * 2 * capacity], capacity, head: 0 }
    }

    /// Makes `position` the step that `write` and `read_block_means` refer to.
    pub fn seek(&mut self, position: u64) {
        self.head = (position % self.capacity as u64) as usize;
    }

    /// Sets the newest value of `signal`.
    pub fn write(&mut self, signal: usize, value: f64) {
        let index = signal * 2 * self.capacity + self.head;
        self.values[index] = value as f32;
        self.values[index + self.capacity] = value as f32;
    }

    /// Writes the means of the last `means.len()` blocks of `block_len` values, oldest first.
    ///
    /// A mean is NaN if more than half of its block is missing.
    pub fn read_block_means(&self, signal: usize, block_len: usize, means: &mut [f32]) {
        let end = (signal * 2 + 1) * self.capacity + self.head + 1;
        let window = &self.values[end - means.len() * block_len..end];
        if block_len == 1 {
            return means.copy_from_slice(window);
        }
        for (mean, block) in means.iter_mut().zip(window.chunks_exact(block_len)) {
            *mean = compute_observed_mean(block);
        }
    }
}

/// Returns the mean of the values that are not NaN, or NaN if they are fewer than half.
#[inline]
pub(crate) fn compute_observed_mean(values: &[f32]) -> f32 {
    let sum: f32 = values.iter().sum();
    if !sum.is_nan() {
        return sum / values.len() as f32;
    }
    let observed = values.iter().filter(|value| !value.is_nan());
    let (sum, count) = observed.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    if 2 * count < values.len() { f32::NAN } else { sum / count as f32 }
}
