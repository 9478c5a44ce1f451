"""What no dialect took from a record. It is kept on the step, so that a format nobody has seen loses nothing.

Assembly decides what of it is news. Here it is only cut into pieces, so that a state which every span repeats is
redacted and stored once.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import translate
from functools import lru_cache

from otel_bridge.processors.model.content_signs import RESOURCE, has_words, names_content
from otel_bridge.processors.model.jsontext import Json, dump, structure_in
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Detail, Kind, Topic
from otel_bridge.processors.reading.dialects import Dialect
from otel_bridge.processors.reading.dialects.filling import is_withheld
from otel_bridge.processors.reading.payloads import text_of

BODY = "(body)"

# The conventions' own namespaces for infrastructure.
_INFRASTRUCTURE = (
    *("cloud.", "container.", "deployment.", "dns.", "faas.", "host.", "http.", "jsonrpc.", "k8s.", "log."),
    *("messaging.", "net.", "network.", "os.", "otel.", "peer.", "process.", "rpc.", "service.", "telemetry."),
    *("thread.", "tls.", "url.", "user_agent.", "asgi.", "aibeat.", "gen_ai.usage."),
)
# Agents and their vendors use these too. Here a key's value decides, unless its name is that of a setting.
_SHARED = (
    *("aws.", "azure.", "browser.", "client.", "code.", "device.", "server."),
    *("gen_ai.request.", "gen_ai.openai.", "openai."),
)
_SETTING = re.compile(
    r"[._](?:id|name|model|type|address|port|version|path|filepath|function|namespace|number|lineno|stacktrace|tokens"
    r"|temperature|top_[pk]|penalty|seed|stream|count|tier|fingerprint|region)$"
)
_NO_CONTENT = (
    *("feature_flag.*", "graphql.*", "cicd.*", "vcs.*", "test.*", "logfire.json_schema"),
    *(
        "db.*",
        "*.header.*",
        "*.request.metadata.*",
        "url.query",
        "process.command",
        "process.command_args",
        "otel_bridge.*",
    ),
    *("error.type", "event.name", "exception.type", "exception.escaped", "exception.stacktrace"),
    *("session.id", "user.id", "mcp.method.name", "mcp.protocol.version", "mcp.session.id"),
    *("gen_ai.system", "gen_ai.provider.name", "gen_ai.operation.name", "gen_ai.output.type", "gen_ai.tool.type"),
    *("gen_ai.conversation.id", "gen_ai.agent.id", "gen_ai.agent.name", "gen_ai.agent.description"),
    *("gen_ai.workflow.name", "gen_ai.workflow.nodes", "gen_ai.workflow.edges"),
    *("gen_ai.response.id", "gen_ai.response.model", "gen_ai.response.finish_reason*", "gen_ai.response.time_*"),
)
# These describe a run, though they are no content.
_LABELS = frozenset(
    {
        *("service.name", "service.version", "deployment.environment", "deployment.environment.name"),
        *("session.id", "user.id", "gen_ai.conversation.id"),
    }
)
_COUNT = re.compile("token|usage|cost|count", re.IGNORECASE)
_MAX_LABEL_CHARS = 128
# A label with this many words may be something that was said, so it stays in the remainder too.
_WORDS_OF_A_PHRASE = 3
# A span event's name with this many is no mere name.
_WORDS_OF_A_SENTENCE = 6
_MAX_KEYS_REMEMBERED = 20_000
_MAX_KEY_CHARS_REMEMBERED = 200
# How far below an attribute a list is still cut into its elements.
_MAX_PIECE_DEPTH = 4


class TakenKeys:
    """The keys that some dialects take, or know to be no content, on one kind of step. Thread-safe."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._match = re.compile("|".join(map(translate, patterns))).match
        self._known: set[str] = set()

    def others(self, keys: Collection[str], event_name: str = "") -> list[str]:
        known = () if event_name else self._known
        return [key for key in keys if key not in known and not self._has(key, event_name)]

    def _has(self, key: str, event_name: str) -> bool:
        if event_name:
            return self._has(f"{event_name}/{key}", "") or _TAKEN_EVERYWHERE._has(key, "")
        if key in self._known:
            return True
        if not self._match(key) and not _names_infrastructure(key):
            return False
        if len(self._known) < _MAX_KEYS_REMEMBERED and len(key) <= _MAX_KEY_CHARS_REMEMBERED:
            self._known.add(key)
        return True


def _names_infrastructure(key: str) -> bool:
    """Emitters add keys of their own to the conventions' namespaces, such as `http.request.body`."""
    if key.startswith(_SHARED):
        return bool(_SETTING.search(key))
    return key.startswith(_INFRASTRUCTURE) and not names_content(key)


def _is_setting(key: str, value: Json) -> bool:
    return key.startswith(_SHARED) and not names_content(key) and not has_words(text_of(value), _WORDS_OF_A_PHRASE)


_TAKEN_EVERYWHERE = TakenKeys(_NO_CONTENT)


@lru_cache(maxsize=256)
def taken_by(dialects: tuple[Dialect, ...], kind: Kind) -> TakenKeys:
    patterns = list(_NO_CONTENT)
    for dialect in dialects:
        patterns += [*getattr(dialect, "NO_CONTENT", ()), *getattr(dialect, "READS", {}).get(kind, ())]
    return TakenKeys(patterns)


def leftovers(record: Record, keys: Iterable[str], taken: TakenKeys) -> list[tuple[str, Json]]:
    """The values of these attributes, and what is not taken of the record's events and body."""
    found = [(key, record.attributes[key]) for key in keys]
    for event in record.events:
        name = event.name or "event"
        found += [(f"{name}/{key}", event.attributes[key]) for key in taken.others(event.attributes, name)]
        if not event.attributes and has_words(name, _WORDS_OF_A_SENTENCE):
            found.append(("event", name))
    if record.is_log and not _is_plain_line(record) and taken.others([BODY]):
        found.append((BODY, record.body))
    return [(key, value) for key, value in found if not is_withheld(value) and not _is_setting(key, value)]


def words_left(record: Record, taken: TakenKeys) -> tuple[Detail, ...]:
    """For an emitter that sends far more bookkeeping than content: the leftovers that somebody may have said."""
    if not (keys := taken.others(record.attributes)) and not record.events and not record.is_log:
        return ()
    return tuple(
        piece
        for key, value in leftovers(record, keys, taken)
        if isinstance(value, str | list | dict) and key != BODY
        if has_words(text := value if isinstance(value, str) else dump(value), _WORDS_OF_A_PHRASE)
        or (names_content(key) and not text.isdigit())
        for piece in pieces_of(key, structure_in(value))
    )


def _is_plain_line(log: Record) -> bool:
    return not log.name and isinstance(log.body, str) and not isinstance(structure_in(log.body), dict | list)


def labels_in(attributes: Mapping[str, Json], left: Iterable[tuple[str, Json]]) -> tuple[Detail, ...]:
    """Of a root span or a resource, given its leftovers."""
    named = [(key, attributes[key]) for key in sorted(_LABELS.intersection(attributes))]
    # An SDK gives this name to a service that has none.
    named = [(key, value) for key, value in named if not str(value).startswith("unknown_service")]
    return tuple(Detail(Topic.LABEL, key, dump(value)) for key, value in (*named, *left) if _is_label(key, value))


def _is_label(key: str, value: Json) -> bool:
    if isinstance(value, str):
        is_short = 0 < len(value) <= _MAX_LABEL_CHARS and "\n" not in value and value[0] not in "{["
        return is_short and len(key) <= _MAX_LABEL_CHARS and not names_content(key)
    return isinstance(value, int | float) and len(key) <= _MAX_LABEL_CHARS and dump(value) != "null"


def is_only_a_label(key: str, value: Json) -> bool:
    return _is_label(key, value) and not (isinstance(value, str) and has_words(value, _WORDS_OF_A_PHRASE))


def is_measure(key: str, value: Json) -> bool:
    return isinstance(value, int | float) and (not names_content(key) or bool(_COUNT.search(key)))


def of_resource(resource: Mapping[str, Json]) -> tuple[Detail, ...]:
    """Its labels, and the phrases and structures that are too long for one."""
    keys = (key for key in _TAKEN_EVERYWHERE.others(resource) if not key.startswith(_SHARED))
    left = [(key, resource[key]) for key in keys]
    long = [(key, value) for key, value in left if not _is_label(key, value) and has_words(text_of(value), 2)]
    pieces = (piece for key, value in long for piece in pieces_of(f"{RESOURCE}/{key}", structure_in(value)))
    return (*labels_in(resource, left), *pieces)


def pieces_of(key: str, value: Json) -> list[Detail]:
    return [Detail(Topic.UNREAD, key, dump(piece)) for piece in _pieces(value, _MAX_PIECE_DEPTH)]


def _pieces(value: Json, depth: int) -> Iterator[Json]:
    """Each object of a list is a piece, within the keys that lead to it, since any of them may mark a secret."""
    if depth and _is_list_of_objects(value):
        yield from ([piece] for element in value for piece in _pieces(element, depth - 1 if len(value) == 1 else 0))
    elif depth and isinstance(value, dict) and (held := [key for key in value if _holds_objects(value[key], depth)]):
        if rest := {key: inner for key, inner in value.items() if key not in held}:
            yield rest
        yield from ({key: piece} for key in held for piece in _pieces(value[key], depth - 1))
    else:
        yield value


def _is_list_of_objects(value: Json) -> bool:
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(element, dict) for element in value) or (len(value) == 1 and isinstance(value[0], list))


def _holds_objects(value: Json, depth: int) -> bool:
    if isinstance(value, dict):
        return depth > 1 and any(_holds_objects(inner, depth - 1) for inner in value.values())
    return _is_list_of_objects(value)
