from sensorimotor.imagery.memory.replies import format_scene_reply


def test_scene_reply_ties():
    reply = format_scene_reply(["square", "square"], [100, 101], [0.0, 0.1])
    assert reply.endswith("The first square is in line with the second square, and about as large.")
