from cytoloop.virtual import VirtualStage


def test_it_starts_late_takes_time_and_has_play():
    now = 0
    stage = VirtualStage(delay=1, speed=10, backlash=2, clock=lambda: now)
    stage.move_to(20, 0)
    now = 1
    assert (stage.position(), stage.is_busy()) == ((0, 0), True)
    now = 2
    assert stage.position() == (10, 0)
    now = 9
    assert (stage.position(), stage.true_position(), stage.is_busy()) == ((20, 0), (19, 0), False)
    assert stage.has_moved_since(2.9)
    assert not stage.has_moved_since(3.1)
    stage.move_to(18, 0)
    now = 20
    assert stage.true_position() == (19, 0)
