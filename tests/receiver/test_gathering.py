import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from otel_bridge.otlp import Export
from otel_bridge.receiver import gathering
from otel_bridge.receiver.gathering import Gathering
from otel_bridge.receiver.ingest import Outcome


def run(take, sending, threads=8):
    async def main():
        with ThreadPoolExecutor(threads) as pool:
            gatherer = Gathering(take, 1, pool)

            async def send(name):
                return (await gatherer.take(Export("traces", name.encode()))).reason

            return await asyncio.wait_for(sending(send), 60)

    return asyncio.run(main())


def echo(exports):
    return [Outcome(reason=export.body.decode()) for export in exports]


def test_a_lone_sender_never_waits_and_steady_senders_share_their_commits(monkeypatch):
    monkeypatch.setattr(gathering, "_LINGER_SECONDS", 3600)
    groups = []

    def take(exports):
        groups.append("".join(export.body.decode() for export in exports))
        return echo(exports)

    async def sending(send):
        assert [await send("a"), await send("b")] == ["a", "b"]
        first, *others = [asyncio.ensure_future(send(name)) for name in "cdef"]
        return [await first, await send("g"), *[await other for other in others]]

    assert (run(take, sending), groups) == (list("cgdef"), ["a", "b", "c", "defg"])


def test_a_sender_that_is_left_alone_is_still_answered():
    async def sending(send):
        await asyncio.gather(*map(send, "abcd"))
        return await send("e")

    assert run(echo, sending) == "e"


def test_an_export_that_is_held_up_does_not_hold_up_its_group(monkeypatch):
    monkeypatch.setattr(gathering, "_HELD_SECONDS", 0.01)
    released = threading.Event()

    def take(exports):
        if any(export.body == b"held" for export in exports):
            released.wait(60)
        return echo(exports)

    async def sending(send):
        await asyncio.gather(*map(send, "ab"))
        held = asyncio.ensure_future(send("held"))
        answers = [await asyncio.ensure_future(send("free")), held.done()]
        released.set()
        return [*answers, await held]

    assert run(take, sending) == ["free", False, "held"]


def test_a_group_that_was_only_slow_is_not_taken_again_one_by_one(monkeypatch):
    monkeypatch.setattr(gathering, "_HELD_SECONDS", 0.01)
    monkeypatch.setattr(gathering, "_LINGER_SECONDS", 3600)
    broken_up, answered, alone = threading.Event(), threading.Event(), []
    break_up = Gathering._break_up
    monkeypatch.setattr(Gathering, "_break_up", lambda *arguments: (break_up(*arguments), broken_up.set()))

    def take(exports):
        if len(exports) > 1:
            broken_up.wait(60)
        elif broken_up.is_set():
            alone.append(exports)
            answered.wait(60)
        return echo(exports)

    async def sending(send):
        first, *others = [asyncio.ensure_future(send(name)) for name in "abcd"]
        answers = [await first, await send("e"), *await asyncio.gather(*others)]
        await asyncio.sleep(0.01)
        answered.set()
        return answers

    assert run(take, sending, threads=1) == list("aebcd") and len(alone) <= 1
