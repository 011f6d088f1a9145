from sensorimotor.mirror.study._occlusion import create_model_scorer


def test_occlusion_context_beats_held_posture(default_system, held_out_data):
    measures = create_model_scorer(default_system, held_out_data)(7 / 16)
    assert measures["end_posture_rms_deg"] < measures["held_posture_rms_deg"] / 4
