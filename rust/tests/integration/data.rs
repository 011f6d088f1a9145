//! Validation of input batches.

use sensorimotor_core::InputBatch;

const VALUES: [f64; 4] = [0.0, 1.0, f64::NAN, 3.0];

fn get_error_message(n_features: usize, sequence_offsets: Option<&[usize]>) -> String {
    InputBatch::new("X", &VALUES, n_features, sequence_offsets, false).err().unwrap().to_string()
}

#[test]
fn test_input_batch_nan_error_location() {
    let message = get_error_message(1, Some(&[0, 1, 4]));
    assert_eq!(message, "X has NaN at sequence 1, step 1, feature 0");
}

#[test]
fn test_input_batch_rejects_invalid_offsets() {
    for (offsets, violation) in [
        (&[0, 5][..], "offsets from 0 to 5"),
        (&[1, 4], "offsets from 1 to 4"),
        (&[0, 2, 2, 4], "2 followed by 2"),
        (&[], "an empty array"),
    ] {
        let expected =
            format!("sequence_offsets must be strictly increasing from 0 to 4, got {violation}");
        assert_eq!(get_error_message(1, Some(offsets)), expected);
    }
}

#[test]
fn test_input_batch_rejects_incomplete_row() {
    let expected = "X must be rows of at least one feature, got 4 values in rows of 3";
    assert_eq!(get_error_message(3, None), expected);
}

#[test]
fn test_input_batch_parallel_reports_first_invalid_value() {
    // The values span several jobs of the parallel scan.
    let mut values = vec![0.0f32; 1_000_000];
    (values[600_001], values[999_999]) = (f32::INFINITY, f32::NAN);
    let error = InputBatch::new_parallel("X", &values, 2, None, false, 3).err().unwrap();
    assert_eq!(error.to_string(), "X has infinity at row 300000, feature 1");
}
