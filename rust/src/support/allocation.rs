//! Fallible allocation, for buffers whose size depends on the caller's input.

use super::Result;

/// Like `vec![V::default(); len]`, but returns an error instead of aborting when out of memory.
pub(crate) fn allocate_zeroed<V: Clone + Default>(len: usize) -> Result<Vec<V>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len)?;
    values.resize(len, V::default());
    Ok(values)
}
