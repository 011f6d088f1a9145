//! The division of a schedule into stages.

use sensorimotor_core::{MAX_STAGES, TrainingSchedule};

#[test]
fn test_stage_index_boundaries() {
    let last = MAX_STAGES - 1;
    for (total_steps, step, expected) in [
        (1, 0, 0),
        (10, 9, 9),
        (10, 10, 9),
        (1000, 3, 0),
        (1000, 4, 1),
        (1000, 999, last),
        (1000, u64::MAX, last),
        (u64::MAX, u64::MAX - 1, last),
    ] {
        let schedule = TrainingSchedule::new((0.1, 0.1), (1.0, 1.0), total_steps).unwrap();
        assert_eq!(schedule.get_stage_index(step), expected, "step {step} of {total_steps}");
    }
}
