import threading

from otel_bridge.receiver import turn_taking
from otel_bridge.receiver.turn_taking import Turns


def enter_on_a_thread(shared):
    entered = threading.Event()

    def enter():
        with shared.take():
            entered.set()

    threading.Thread(target=enter).start()
    return entered


def test_a_thread_waits_for_the_turn_to_end(monkeypatch):
    monkeypatch.setattr(turn_taking, "_TURN_SECONDS", 3600)
    with (shared := Turns()).take():
        entered = enter_on_a_thread(shared)
        assert not entered.wait(0.05)
    assert entered.wait(60)


def test_a_turn_that_never_ends_is_taken_over(monkeypatch):
    monkeypatch.setattr(turn_taking, "_TURN_SECONDS", 0.01)
    with (shared := Turns()).take():
        assert enter_on_a_thread(shared).wait(60)
