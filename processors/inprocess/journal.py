"""The steps of one run in the agent's own process. Adding costs almost nothing; reading and redacting come later."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence, Sized
from typing import Any

from msgspec.structs import replace

from otel_bridge.processors.assembled_run import Run
from otel_bridge.processors.inprocess.deltas import Deltas
from otel_bridge.processors.inprocess.manual_events import with_short_labels
from otel_bridge.processors.masking.batches import Batch
from otel_bridge.processors.masking.masker import Masker, sweep_steps
from otel_bridge.processors.model.steps import Item, Kind, Loss, ManualEvent, Note, Step
from otel_bridge.processors.reading.reader import TraceReader
from otel_bridge.redaction import Redactor, Sweeper

# Each model span repeats the whole history, so unread spans must not pile up.
_MAX_UNREAD = 128

_log = logging.getLogger(__name__)

# Makes steps of something that was added, given the run's reader. They are not redacted yet.
Decode = Callable[[Any, TraceReader], Sequence[Step]]


def notice(*notes: Note, time_ns: int | None = None) -> Step:
    """A step that is no span. It marks a moment of the run, and carries notes."""
    moment = time.time_ns() if time_ns is None else time_ns
    return Step("", "", "", moment, moment, Kind.NOTICE, notes=notes)


def _as_given(step: Step, reader: TraceReader) -> Sequence[Step]:
    return (step,)


class Journal:
    """Thread-safe. It keeps each step twice: as given, for the final response alone, and redacted."""

    def __init__(self, run_id: str, case_id: str, redactor: Redactor) -> None:
        self.run_id, self.case_id = run_id, case_id
        self.is_closed = False
        # Called on the adding thread, for whatever is added once the journal is closed.
        self.on_late: Callable[[Journal], None] = Journal.warn_of_late
        # The spans that have started and not ended, for each span processor.
        self.open_spans: list[Sized] = []
        self._redactor = redactor
        self._unread: deque[tuple[Decode, Any]] = deque()
        self._closers: list[Callable[[], None]] = []
        self._lock = threading.RLock()
        self._in_background = threading.Lock()
        self._has_warned = False
        self._taken = 0
        self._reader, self._masker = TraceReader(), Masker(redactor)
        self._raw_items: dict[Item, Item] = {}
        self._raw: list[Step] = []
        self._safe: list[Step] = []
        self._deltas = Deltas()
        self._last_sweeper = 0, Sweeper(redactor.key, ())
        self._in_time = 0
        self._assembled: tuple[object, Run] | None = None

    def add(self, thing: Any, decode: Decode = _as_given) -> None:
        """Never waits for a reader. The caller must not change `thing` afterwards."""
        self._unread.append((decode, thing))
        if self.is_closed:
            self.on_late(self)
        if len(self._unread) >= _MAX_UNREAD and self._in_background.acquire(blocking=False):
            try:
                threading.Thread(target=self._read_in_background, name="otel-bridge-reader", daemon=True).start()
            except RuntimeError:
                self._in_background.release()

    def add_late(self, thing: Any, decode: Decode) -> None:
        """Adds it once the close that is under way is over."""
        with self._lock:
            self.add(thing, decode)

    def before_close(self, closer: Callable[[], None]) -> None:
        """`closer` is called as the run ends, to add what is still unfinished."""
        self._closers.append(closer)

    def close(self, time_ns: int) -> None:
        """Whatever is added afterwards is late. Safe to repeat."""
        with self._lock:
            if self.is_closed:
                return
            while self._closers:
                try:
                    self._closers.pop()()
                except Exception as error:
                    self.add(self._refusal(error))
            self.add(notice(time_ns=time_ns))
            self._read()
            deltas = self._deltas.redacted(self._masked)
            self._raw += deltas
            self._safe += deltas
            self._deltas, self._in_time, self.is_closed = Deltas(), len(self._safe), True
        if self._unread:
            self.on_late(self)

    @property
    def late_count(self) -> int:
        with self._lock:
            self._read()
            return len(self._safe) - self._in_time if self.is_closed else 0

    def run(self, source: str, channels: Sequence[str]) -> Run:
        """Assembled from what came in time, and swept of every secret met so far."""
        with self._lock:
            steps = self._timely(self._safe)
            state = (
                len(steps),
                0 if self.is_closed else self._deltas.count,
                len(learned := self._masker.learned),
                source,
            )
            if not self._assembled or self._assembled[0] != state:
                if not self.is_closed:
                    steps += self._deltas.redacted(self._masked)
                if learned:
                    steps = sweep_steps(steps, self._sweeper())
                self._assembled = state, Run(self.run_id, steps, source=source, channels=channels)
            return self._assembled[1]

    def final_response(self, source: str, channels: Sequence[str]) -> str | None:
        """Not redacted."""
        with self._lock:
            raw = self._timely(self._raw)
            is_unchanged = not self._masker.learned and raw == self._safe[: len(raw)]
            return (self.run(source, channels) if is_unchanged else Run(self.run_id, raw)).final_response

    def hand_over(self, write: Callable[[Batch], None], *, late: bool = False) -> None:
        """Gives `write` the redacted steps that it has not had. If it raises, they are offered again next time."""
        with self._lock:
            self._read()
            if steps := self._safe[self._taken : None if late or not self.is_closed else self._in_time]:
                # Under the run, since many runs may share the caller's trace.
                write(Batch(self.run_id, steps, frozenset(self._masker.learned)))
                self._taken += len(steps)

    def redacted(self, value: Any) -> Any:
        """A JSON value from outside the run's steps, such as an error to log, without the run's secrets."""
        with self._lock:
            self._read()
            return self._masked(value)

    def warn_of_late(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            _log.warning("records of %s came after it was finalized, and are not in its document", self.run_id)

    def _masked(self, value: Any) -> Any:
        value = self._redactor.value(value, self._masker.learned)
        return self._sweeper().value(value) if self._masker.learned else value

    def _sweeper(self) -> Sweeper:
        if self._last_sweeper[0] != len(learned := self._masker.learned):
            self._last_sweeper = len(learned), Sweeper(self._redactor.key, learned)
        return self._last_sweeper[1]

    def _timely(self, steps: list[Step]) -> list[Step]:
        self._read()
        return steps[: self._in_time] if self.is_closed else steps[:]

    def _read_in_background(self) -> None:
        try:
            with self._lock:
                self._read()
        finally:
            self._in_background.release()

    def _read(self) -> None:
        for _ in range(len(self._unread)):
            decode, thing = self._unread.popleft()
            try:
                for step in decode(thing, self._reader):
                    self._keep(step)
            except Exception as error:
                self._keep(self._refusal(error))

    def _keep(self, step: Step) -> None:
        # Named as by an export's headers. A span that names the run itself counts as a top, whose failure is the run's.
        step.export_run_id, step.export_case_id = self.run_id, self.case_id
        step.run_id, step.case_id = step.run_id and self.run_id, ""
        if self._deltas.hold(step):
            if self.is_closed:
                # It is only counted: the stream that it would have to be redacted with is gone.
                self._deltas = Deltas()
                self._keep(notice(Note(Loss.REFUSED, "a delta came after the run had ended"), time_ns=step.start_ns))
            return
        if step.input:
            # Each model call repeats the history, which is held once.
            step.input = tuple(map(self._raw_items.setdefault, step.input, step.input))
        self._masker.redact(safe := replace(step))
        if safe.kind is Kind.MANUAL:
            safe.output = tuple(
                with_short_labels(item) if isinstance(item, ManualEvent) else item for item in safe.output
            )
        self._raw.append(step)
        self._safe.append(safe)

    def _refusal(self, error: Exception) -> Step:
        _log.warning("could not read a record of %s: %s", self.run_id, type(error).__name__)
        return notice(Note(Loss.REFUSED, "its content could not be read"))
