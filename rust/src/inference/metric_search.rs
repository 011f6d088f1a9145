//! Inference on a [`MetricMap`].
//!
//! Where the metric reduces to the Euclidean distance, dense rows are embedded while they are in the
//! CPU cache, and take the Euclidean searches. Other rows are searched exhaustively.

use std::ops::Range;

use fearless_simd::dispatch;

use super::metric_output::{MetricOutput, RowJob, scan_rows};
use super::reducers::{BmuMatches, TopographicErrors, UnitDistances};
use crate::codebook::{Map, MetricMap};
use crate::data::InputBatch;
use crate::metric::{BLOCK_SIZE, Metric, MetricKind, compute_distances};
use crate::search::{ROWS_PER_BLOCK, RowSearch, SearchIndices};
use crate::simd::{BestMatches, BmuMatch, CacheLine, Real};
use crate::support::{Error, ProgressCallback, Result, allocate_zeroed};

impl<T: Real> MetricMap<T> {
    /// Finds the BMU of every step of `inputs`, and fills `output`, which is bitwise identical for
    /// any `n_threads`. A row without a direction is at distance 1 from every unit.
    pub fn run_inference(
        self,
        inputs: &InputBatch<T>,
        output: &mut MetricOutput<T>,
        n_threads: usize,
        on_progress: &mut ProgressCallback,
    ) -> Result<()> {
        self.search_inputs(inputs, output, n_threads, on_progress).map(drop)
    }

    /// [`Self::run_inference`] with the contract of [`Map::try_run_inference`].
    pub fn try_run_inference(
        self,
        values: &[T],
        output: &mut MetricOutput<T>,
        n_threads: usize,
        on_progress: &mut ProgressCallback,
    ) -> Result<bool> {
        if self.map.context.is_some() {
            return Ok(false);
        }
        let inputs = InputBatch::new_unchecked(values, self.map.n_features())?;
        match self.run_inference(&inputs, output, n_threads, on_progress) {
            Err(Error::InvalidValue { .. }) => Ok(false),
            result => result.map(|()| true),
        }
    }

    /// [`Self::run_inference`], which also returns the map, whose weights it may have embedded.
    pub(crate) fn search_inputs(
        self,
        inputs: &InputBatch<T>,
        output: &mut MetricOutput<T>,
        n_threads: usize,
        on_progress: &mut ProgressCallback,
    ) -> Result<Map<T>> {
        self.map.check_n_features("inputs", inputs.n_features)?;
        if self.map.context.is_some() {
            return self.search_sequences(inputs, output, n_threads, on_progress);
        }
        let is_embedded = match self.metric.kind {
            MetricKind::Euclidean => true,
            MetricKind::Cosine | MetricKind::Correlation => !inputs.has_missing,
            MetricKind::Manhattan => false,
        };
        let (map, metric) =
            if is_embedded { self.into_embedded()? } else { (self.map, self.metric) };
        let build_indices = |n_matches| SearchIndices::new(&map, inputs, Some(&metric), n_matches);
        let indices =
            output.count_matches().filter(|_| is_embedded).map(build_indices).transpose()?;
        let (shape, rows_per_chunk) =
            ([inputs.n_steps(), map.n_units()], map.estimate_steps_per_chunk());
        output.run_row_jobs(
            shape,
            rows_per_chunk,
            n_threads,
            on_progress,
            &|job, on_progress| match &indices {
                Some(indices) => search_embedded(&map, &metric, indices, inputs, job, on_progress),
                None => scan_dense_rows(&map, &metric, is_embedded, inputs, job, on_progress),
            },
        )?;
        Ok(map)
    }

    /// Runs the Euclidean inference of a Merge SOM on an embedded copy of `batch`.
    fn search_sequences(
        self,
        batch: &InputBatch<T>,
        output: &mut MetricOutput<T>,
        n_threads: usize,
        on_progress: &mut ProgressCallback,
    ) -> Result<Map<T>> {
        if self.metric.is_angular() && batch.has_missing {
            let expected = "complete for a Merge SOM with an angular metric";
            return Err(Error::invalid_parameter("inputs", expected, "NaN"));
        }
        let (map, metric) = self.into_embedded()?;
        let (n_features, n_units) = (map.n_features(), map.n_units());
        let mut values = allocate_zeroed(batch.n_steps() * n_features)?;
        let mut undirected_steps = Vec::new();
        let rows = batch.get_rows(0..batch.n_steps());
        metric.embed_rows(rows, &mut values, &mut |step| undirected_steps.push(step))?;
        // As a missing step, one without a direction leaves the choice of its BMU to the context.
        for step in &undirected_steps {
            values[step * n_features..][..n_features].fill(T::nan());
        }
        let inputs = batch.with_values(&values, !undirected_steps.is_empty());
        let merge_metric = map.context.as_ref().map(|context| context.metric);
        let input_term = merge_metric.map_or(T::one(), |m| m.combine_terms(T::one(), T::zero()));
        match output {
            MetricOutput::Matches(output) => {
                map.run_inference(BmuMatches, &inputs, output, n_threads, on_progress)?;
                undirected_steps.iter().for_each(|&step| output[step].distance += input_term);
            }
            MetricOutput::TopographicErrors(output) => {
                map.run_inference(TopographicErrors, &inputs, output, n_threads, on_progress)?;
            }
            MetricOutput::Distances(output) => {
                map.run_inference(UnitDistances, &inputs, output, n_threads, on_progress)?;
                for step in undirected_steps {
                    output[step * n_units..][..n_units].iter_mut().for_each(|d| *d += input_term);
                }
            }
        }
        Ok(map)
    }
}

/// Returns the rows of `values` in the first entries of an array.
fn list_rows<T, const N: usize>(values: &[T], n_features: usize) -> [&[T]; N] {
    let mut rows = values.chunks_exact(n_features);
    std::array::from_fn(|_| rows.next().unwrap_or_default())
}

/// Searches rows of `batch` on an embedded `map`, with the fastest Euclidean algorithm.
fn search_embedded<T: Real>(
    map: &Map<T>,
    metric: &Metric<T>,
    indices: &SearchIndices<T>,
    batch: &InputBatch<T>,
    job: RowJob<T>,
    on_progress: &mut ProgressCallback,
) -> Result<()> {
    let mut search = RowSearch::new(indices)?;
    let mut buffer = allocate_zeroed(job.rows.len().min(ROWS_PER_BLOCK) * batch.n_features)?;
    let mut matches = [BestMatches::default(); ROWS_PER_BLOCK];
    let tied_matches = [0, 1].map(|index| BmuMatch { index, distance: T::one() });
    job.process_blocks(ROWS_PER_BLOCK, on_progress, |job, block| {
        let (values, mut is_undirected) = (batch.get_rows(block.clone()), [false; ROWS_PER_BLOCK]);
        batch.check_deferred_values(values)?;
        metric.embed_rows(values, &mut buffer[..values.len()], &mut |row| {
            is_undirected[row] = true
        })?;
        let inputs: [_; ROWS_PER_BLOCK] = list_rows(&buffer, batch.n_features);
        search.find_matches(&inputs[..block.len()], &mut matches[..block.len()])?;
        for (offset, row) in block.enumerate() {
            let matches = if is_undirected[offset] { tied_matches } else { matches[offset] };
            job.write_matches(&map.tiling, row, matches);
        }
        Ok(())
    })
}

/// Computes all distances of dense rows, on a `map` that is embedded or in the data's coordinates.
fn scan_dense_rows<T: Real>(
    map: &Map<T>,
    metric: &Metric<T>,
    is_embedded: bool,
    batch: &InputBatch<T>,
    job: RowJob<T>,
    on_progress: &mut ProgressCallback,
) -> Result<()> {
    let (n_features, n_tiles, units) =
        (map.n_features(), map.tiling.n_tiles(), map.weights.as_view());
    let mut buffer = allocate_zeroed(job.rows.len().min(BLOCK_SIZE) * n_features)?;
    let mut compute_block = |block: Range<usize>, distances: &mut [CacheLine<T>]| {
        let (mut values, mut is_undirected) = (batch.get_rows(block.clone()), [false; BLOCK_SIZE]);
        batch.check_deferred_values(values)?;
        let buffer = &mut buffer[..values.len()];
        if is_embedded {
            metric.embed_rows(values, buffer, &mut |row| is_undirected[row] = true)?;
            values = buffer;
        } else if metric.is_angular() {
            let pairs = values.chunks(n_features).zip(buffer.chunks_mut(n_features));
            for ((row, output), is_undirected) in pairs.zip(&mut is_undirected) {
                *is_undirected =
                    !dispatch!(map.simd_level, s => metric.normalize_row(s, row, output));
            }
            values = buffer;
        }
        let inputs = &list_rows::<T, BLOCK_SIZE>(values, n_features)[..block.len()];
        dispatch!(map.simd_level, simd => match is_embedded {
            true => compute_distances(simd, units, inputs, batch.has_missing, distances),
            false => metric.compute_distances(simd, units, inputs, batch.has_missing, distances),
        });
        for (distances, _) in distances.chunks_mut(n_tiles).zip(is_undirected).filter(|row| row.1) {
            distances.fill(CacheLine::from_fn(|_| T::one()));
        }
        Ok(())
    };
    scan_rows(&map.tiling, metric, job, &mut compute_block, on_progress)
}
