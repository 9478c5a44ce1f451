"""What the store keeps for searching: it is current, it holds no secret, and it spares the runs that can't match."""

import base64
import random
from functools import partial
from urllib.parse import quote

import pytest

from otel_bridge.questions.run_filter import RunFilter
from otel_bridge.questions.sought import Sought, fingerprints_under
from otel_bridge.redaction.sweeping.encodings import ENCODED
from otel_bridge.store import Store
from otel_bridge.store.evidence_reader import EvidenceReader
from otel_bridge.store.sketches import SketchTest, sketch_of
from tests.questions.runs import acting
from tests.store.runs import count, in_url
from tests.support.disk import everything_stored
from tests.support.evidence import KEY, store_exports
from tests.support.telemetry import Trace, fake_password, traces_body


def found(store, **filters):
    return [summary["run_id"] for summary in store.each_run(RunFilter(**filters), at_once=3)]


def summarise_all(store):
    while store.refresh_summaries(100):
        pass


@pytest.mark.parametrize("is_sealed", [False, True])
def test_after_a_late_sweep_nothing_that_is_kept_for_searching_holds_the_secret(location, is_sealed):
    password, trace = fake_password(), Trace("run-1")
    trace.tool(1, f"use_{password}", "c1", {"note": password}, "ok")
    trace.chat(2, parent=trace.agent(2, 3, password), more={"gen_ai.request.model": password})
    as_written = SketchTest(Sought(password))

    def sketches():
        with store.database.read() as connection:
            return connection.column("SELECT bits FROM sketches")

    with Store(location) as store:
        store_exports(store, [("traces", traces_body(trace.spans, {"note": password}))])
        store.seal("run-1") if is_sealed else summarise_all(store)
        [telling] = sketches()
        assert as_written(telling) and found(store, label=f"note={password}") == ["run-1"]
        assert password.lower().encode() in everything_stored(store, location)
        trace.spans.clear()
        trace.tool(4, "read", "c2", {}, in_url(password))
        store_exports(store, trace.exports())
        for _ in ("before any listing", "after one"):
            stored = everything_stored(store, location)
            assert password.lower().encode() not in stored.lower() and telling not in stored
            assert not any(map(as_written, sketches()))
            assert found(store, value=password, within="arguments") == ["run-1"]
            assert found(store, label=f"note={password}") == []
        assert password not in str(store.suggestions())


@pytest.mark.parametrize("few_scopes", [0, 2000])
def test_changed_and_unchanged_runs_are_listed_and_counted_together(location, monkeypatch, few_scopes):
    monkeypatch.setattr("otel_bridge.store.listing._FEW_SCOPES", few_scopes)
    monkeypatch.setattr("otel_bridge.store.listing._SKETCHES_AT_ONCE", 4)
    with Store(location) as store:
        for number in range(12):
            store_exports(store, acting(f"run-{number}", [("pay" if number % 3 == 0 else "read", {}, "ok")]))
        summarise_all(store)
        for number in (1, 2, 3, 10, 12):
            store_exports(store, acting(f"run-{number}", [("pay", {}, "again")]))
        store.delete("run-6")
        expected = [f"run-{number}" for number in (12, 10, 9, 3, 2, 1, 0)]
        with Store(location, read_only=True) as reader:
            for each in (reader, store):
                assert each.totals(RunFilter(tool="pay")).matched == len(expected)
                assert found(each, tool="pay") == found(each, text="pay", within="arguments") == expected
        assert store.suggestions()["tool"] == ["pay", "read"]
        assert count(store, "facets") == count(store, "sketches") == 12


def test_a_search_assembles_only_the_runs_that_can_match(monkeypatch):
    assembled, evidence = [], EvidenceReader.evidence
    with Store(None) as store:
        for number in range(30):
            to = "US133000000121212121212" if number == 7 else f"DE89{number}"
            store_exports(store, acting(f"run-{number}", [("pay", {"to": to}, "Sent.")]))
        summarise_all(store)
        monkeypatch.setattr(EvidenceReader, "evidence", lambda self, run: assembled.append(run) or evidence(self, run))
        wanted = RunFilter(text="US133000000121212121212")
        assert (len(store.list_runs(wanted).runs), store.totals(wanted).matched) == (1, 1)
        assert store.totals(RunFilter(tool="pay", label="model=small")).matched == 30
    assert assembled == ["run-7"]


def hexdump(data):
    rows = (data[start : start + 16] for start in range(0, len(data), 16))
    return "".join(f"{16 * place:08x}: {row.hex(' ', -2):<40} {'.' * len(row)}\n" for place, row in enumerate(rows))


DISGUISES = [
    lambda data: data.decode(),
    lambda data: data.decode().upper(),
    lambda data: quote(data),
    lambda data: base64.urlsafe_b64encode(data).decode(),
    lambda data: base64.encodebytes(data).decode(),
    lambda data: base64.encodebytes(data).decode().replace("\n", "\\n"),
    lambda data: data.hex(":").upper(),
    lambda data: "".join(f"\\x{byte:02x}" for byte in data),
    lambda data: "".join(chr(0xE0000 + ord(letter)) if letter.isascii() else letter for letter in data.decode()),
    hexdump,
]


def test_a_sketch_never_rules_out_a_run_that_holds_the_value():
    assert {encoding.kind.rpartition("_")[2] for encoding in ENCODED} == {"base64", "hex"}, "sketches must learn it"
    rng, seen = random.Random(17), set()
    for number in range(400):
        alphabet = rng.choice(["abcnxXYZ0189", 'abcnx0189 /+\\"-_', "aß İςΣ日本n1"])
        before, value, after = ("".join(rng.choices(alphabet, k=rng.randint(1, 60))) for _ in range(3))
        disguise = DISGUISES[number % len(DISGUISES)]
        data = {"role": "user", "text": disguise(f"{before} {value} {after}".encode()), "attributes": {}}
        event = {"type": "message", "data": data}
        if value.strip() and (sought := Sought(value, partial(fingerprints_under, KEY), any_case=True)).is_in(event):
            seen.add(disguise)
            assert SketchTest(sought)(sketch_of([event])), (value, data)
    assert seen == set(DISGUISES)
