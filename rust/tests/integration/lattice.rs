//! Adjacency on every topology.

use proptest::prelude::*;

use crate::common::create_config;
use crate::common::reference::{ReferenceCase, generate_reference_cases};

proptest! {
    #![proptest_config(create_config(64))]

    #[test]
    fn test_find_neighbors_matches_is_adjacent(case in generate_reference_cases(2)) {
        let ReferenceCase { lattice, .. } = case;
        for unit in 0..lattice.n_units() {
            // The arguments are reversed, so this also checks symmetry.
            let is_neighbor = |&other: &usize| lattice.is_adjacent(other, unit);
            let expected: Vec<_> = (0..lattice.n_units()).filter(is_neighbor).collect();
            prop_assert_eq!(lattice.find_neighbors(unit), expected);
        }
    }

    #[test]
    fn test_find_neighbors_at_most_eight(case in generate_reference_cases(2)) {
        for unit in 0..case.lattice.n_units() {
            prop_assert!(case.lattice.find_neighbors(unit).len() <= 8);
        }
    }
}
