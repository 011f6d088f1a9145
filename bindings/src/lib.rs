//! The extension module `sensorimotor._core`.
//!
//! `convert` translates arrays, arguments and errors and releases the GIL. `api` defines the
//! exported functions, whose parameter names must match `_core.pyi`. Callers pass C-contiguous
//! arrays, with one float dtype per call.

mod api;
mod convert;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::api::{
        batch::{
            accumulate_batch, apply_batch_update, apply_median_update, compute_stage,
            sum_sparse_rows,
        },
        inference::{compute_context_scales, find_bmus, run_inference, run_mirror_inference},
        kernels::{
            apply_update, compute_activations, compute_merge_context, compute_merge_distances,
            compute_mirror_distances, compute_neighborhood,
        },
        lattice::{compute_topographic_errors, compute_u_matrix, compute_unit_positions},
        metric::{embed_rows, normalize_rows},
        online::{train_mirror, train_online},
        stream::Stream,
        validation::{validate_batch, validate_lattice, validate_schedule},
        window_scorer::WindowScorer,
        windows::{compute_interval_statistics, extract_windows, pool_map_responses},
    };
}
