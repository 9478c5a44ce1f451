"""The steps of one run in the agent's own process. Adding costs almost nothing; reading and redacting come later."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence, Sized
from contextlib import nullcontext, suppress
from typing import Any

from msgspec.structs import replace

from otel_bridge.processors.assembled_run import Run
from otel_bridge.processors.assembly.answer import spoken_text
from otel_bridge.processors.inprocess.deltas import Deltas
from otel_bridge.processors.inprocess.forks import hold_across_forks
from otel_bridge.processors.inprocess.manual_events import with_short_labels
from otel_bridge.processors.inprocess.redact_hook import RedactHook
from otel_bridge.processors.masking.batches import Batch
from otel_bridge.processors.masking.masker import Masker, sweep_steps
from otel_bridge.processors.model.contract import Limits
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Item, Kind, Loss, ManualEvent, Note, Step, notice
from otel_bridge.processors.reading.reader import TraceReader
from otel_bridge.redaction import Redactor, Secret, Sweeper
from otel_bridge.redaction.placeholder import PLACEHOLDER

# Each model span repeats the whole history, so unread spans must not pile up.
_MAX_UNREAD = 128

_log = logging.getLogger(__name__)

# Makes steps of something that was added, given the run's reader. They are not redacted yet.
Decode = Callable[[Any, TraceReader], Sequence[Step]]


def _as_given(step: Step, reader: TraceReader) -> Sequence[Step]:
    return (step,)


class _Reading:
    """Reads and masks, remembering what it has met so that a history is scanned once."""

    def __init__(self, redactor: Redactor) -> None:
        self.reader, self.masker = TraceReader(), Masker(redactor)
        self.hooked: dict[Item, Item] = {}


class Journal:
    """Thread-safe. It keeps the steps redacted, and beside them only those replies in which something was masked."""

    def __init__(self, run_id: str, case_id: str, redactor: Redactor, hook: RedactHook | None = None) -> None:
        self.run_id, self.case_id = run_id, case_id
        self.is_closed = False
        # Called on the adding thread, for whatever is added once the journal is closed. If it is set, late steps are
        # kept until they are handed over. If not, they are only counted.
        self.on_late: Callable[[Journal], None] | None = None
        # The spans that have started and not ended, for each span processor.
        self.open_spans: list[Sized] = []
        self.redactor, self._hook = redactor, hook
        self._unread: deque[tuple[Decode, Any]] = deque()
        self._closers: list[Callable[[], None]] = []
        self._lock = threading.RLock()
        hold_across_forks(self._lock)
        self._starting, self._handing_over = threading.Lock(), threading.Lock()
        self._background: threading.Thread | None = None
        self._has_warned = False
        self._reading = _Reading(redactor)
        self._learned = self._reading.masker.learned
        self._steps: list[Step] = []
        # By the place of their step.
        self._raw_replies: dict[int, tuple[Item, ...]] = {}
        self._deltas = Deltas()
        self._handed_over = 0
        self._late: list[Step] = []
        self._late_count = 0
        self._last_sweeper = 0, Sweeper(redactor.key, ())
        self._assembled: tuple[object, Run] | None = None

    def add(self, thing: Any, decode: Decode = _as_given) -> None:
        """Never waits for a reader. The caller must not change `thing` afterwards."""
        self._unread.append((decode, thing))
        if self.is_closed:
            self._tell_of_late()
        if len(self._unread) >= _MAX_UNREAD and self._starting.acquire(blocking=False):
            try:
                self._start_reading()
            finally:
                self._starting.release()

    def add_late(self, thing: Any, decode: Decode) -> None:
        """Adds it once the close that is under way is over."""
        with nullcontext() if self.is_closed else self._lock:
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
            self._steps += self._masked_deltas()
            self._deltas, self.is_closed = Deltas(), True
        if self._unread:
            self._tell_of_late()

    @property
    def late_count(self) -> int:
        with self._lock:
            self._read()
            return self._late_count

    def run(self, source: str, channels: Sequence[str], limits: Limits) -> Run:
        """Assembled from what came in time, and swept of every secret met so far."""
        with self._lock:
            self._read()
            state = len(self._steps), self._deltas.count, len(self._learned), source
            if not self._assembled or self._assembled[0] != state:
                steps = self._steps + self._masked_deltas()
                if sweeper := self._sweeper() if self._learned else None:
                    steps = sweep_steps(steps, sweeper)
                run = Run(self.run_id, steps, source=source, channels=channels, sweeper=sweeper, limits=limits)
                self._assembled = state, run
            return self._assembled[1]

    def final_response(self, source: str, channels: Sequence[str], limits: Limits) -> str | None:
        """Not redacted. Only where something was masked in a reply does it take an assembly of its own."""
        with self._lock:
            answer = self.run(source, channels, limits).final_response
            if not (self._raw_replies or PLACEHOLDER.search(answer or "")):
                return answer
            steps = self._steps[:]
            for place, output in self._raw_replies.items():
                steps[place] = replace(steps[place], output=output)
        return Run(self.run_id, steps).final_response

    def hand_over(self, write: Callable[[Batch], None], *, late: bool = False) -> None:
        """Gives `write` the redacted steps that it has not had. If it raises, they are offered again next time."""
        with self._handing_over:
            with self._lock:
                self._read()
                timely, later = self._steps[self._handed_over :], self._late[:] if late else []
                learned = frozenset(self._learned)
            if not (timely or later):
                return
            # Under the run, since many runs may share the caller's trace.
            write(Batch(self.run_id, timely + later, learned))
            with self._lock:
                self._handed_over += len(timely)
                del self._late[: len(later)]

    def preview(self, event_type: str, data: dict[str, Json]) -> dict[str, Json]:
        """The `data` of one event, redacted at once, without waiting for the steps before it to be read."""
        safe: dict[str, Json] = self._last_sweeper[1].value(self.redactor.value(data, set()))
        return self._hook.data(event_type, safe) if self._hook else safe

    def learn(self, secrets: Iterable[Secret]) -> None:
        """Takes secrets that were met elsewhere, such as in an earlier turn."""
        with self._lock:
            self._learned.update(secrets)
            self._sweeper()

    def redacted(self, value: Any) -> Any:
        """A JSON value from outside the run's steps, such as an error to log, without the run's secrets."""
        with self._lock:
            self._read()
            return self._masked(value)

    def warn_of_late(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            _log.warning("records of %s came after it was finalized, and are not in its document", self.run_id)

    def _tell_of_late(self) -> None:
        (self.on_late or Journal.warn_of_late)(self)

    def _masked(self, value: Any) -> Any:
        value = self.redactor.value(value, self._learned)
        return self._sweeper().value(value) if self._learned else value

    def _masked_deltas(self) -> list[Step]:
        steps = self._deltas.redacted(self._masked)
        if self._hook:
            for step in steps:
                self._hook.apply(step, self._reading.hooked)
        return steps

    def _sweeper(self) -> Sweeper:
        if self._last_sweeper[0] != len(self._learned):
            self._last_sweeper = len(self._learned), Sweeper(self.redactor.key, self._learned)
        return self._last_sweeper[1]

    def _start_reading(self) -> None:
        # In a forked child, the parent's reader counts as ended.
        if not (self._background and self._background.is_alive()):
            self._background = threading.Thread(target=self._read_locked, name="otel-bridge-reader", daemon=True)
            # The interpreter is shutting down, or has no thread to spare. The steps are read when they are needed.
            with suppress(RuntimeError):
                self._background.start()

    def _read_locked(self) -> None:
        while len(self._unread) >= _MAX_UNREAD:
            with self._lock:
                self._read()

    def _read(self) -> None:
        if not self._unread:
            return
        # A run that has ended remembers nothing more, however long its leftover tasks go on.
        reading = _Reading(self.redactor) if self.is_closed else self._reading
        for _ in range(len(self._unread)):
            decode, thing = self._unread.popleft()
            try:
                for step in decode(thing, reading.reader):
                    self._keep(step, reading)
            except Exception as error:
                self._keep(self._refusal(error), reading)
        if self.is_closed:
            self._learned |= reading.masker.learned

    def _keep(self, step: Step, reading: _Reading) -> None:
        if self._deltas.hold(self._named(step)):
            if not self.is_closed:
                return
            # It is only counted: the stream that it would have to be redacted with is gone.
            self._deltas = Deltas()
            step = self._named(notice(Note(Loss.REFUSED, "a delta came after the run had ended"), time_ns=step.end_ns))
        output = step.output
        reading.masker.redact(step)
        if self._hook:
            self._hook.apply(step, reading.hooked)
        if step.output != output and _is_reply(output) and not self.is_closed:
            self._raw_replies[len(self._steps)] = output
        if step.kind is Kind.MANUAL:
            step.output = tuple(
                with_short_labels(item) if isinstance(item, ManualEvent) else item for item in step.output
            )
        if not self.is_closed:
            self._steps.append(step)
            return
        self._late_count += 1
        if self.on_late:
            self._late.append(step)

    def _named(self, step: Step) -> Step:
        """As by an export's headers. A span that names the run itself counts as a top, whose failure is the run's."""
        step.export_run_id, step.export_case_id = self.run_id, self.case_id
        step.run_id, step.case_id = step.run_id and self.run_id, ""
        return step

    def _refusal(self, error: Exception) -> Step:
        _log.warning("could not read a record of %s: %s", self.run_id, type(error).__name__)
        return notice(Note(Loss.REFUSED, "its content could not be read"))


def _is_reply(output: tuple[Item, ...]) -> bool:
    return bool(spoken_text(output)) or any(isinstance(item, ManualEvent) and item.type == "message" for item in output)
