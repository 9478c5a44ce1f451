"""The one pass over a text that tells which rules and decodings it needs. Most text needs none."""

from enum import IntEnum, auto
from functools import cache, lru_cache
from typing import NamedTuple

from otel_bridge.redaction.judging.members import SHORT_FLAG
from otel_bridge.redaction.judging.names import AFTER_A_NAME, NAME_ENDING, Names
from otel_bridge.redaction.matching import escapes
from otel_bridge.redaction.matching.decoration import DECORATION_TRIGGER
from otel_bridge.redaction.matching.dumps import DUMP_TRIGGER
from otel_bridge.redaction.matching.rule import Rule, any_of, gate
from otel_bridge.redaction.placeholder import IMITATION
from otel_bridge.redaction.rules.columns import table_rules
from otel_bridge.redaction.rules.commands import PLACE_RULES
from otel_bridge.redaction.rules.fields import field_rules, qualified_rule
from otel_bridge.redaction.rules.literals import label_rule, record_rules, yaml_rule
from otel_bridge.redaction.rules.nearby import CUE_TRIGGER, WORD_TRIGGER
from otel_bridge.redaction.rules.private_keys import PRIVATE_KEY_RULES, PRIVATE_KEY_TRIGGER
from otel_bridge.redaction.rules.shapes import shape_rules

# Base64 is decoded only where it encodes one of these, so images and hashes cost nothing.
_WORTH_DECODING = (
    "ghp_ gho_ ghs_ github_pat_ glpat- sk-proj- sk-ant- sk-or- sk_live_ xoxb- xoxp- AKIA AIzaSy gsk_ eyJhbG PRIVATE"
    ' assword PASSWORD ecret SECRET oken" TOKEN _KEY= _key" Bearer postgres mongodb mysql: "auth"'
)
BASE64_TRIGGER = any_of(form for marker in _WORTH_DECODING.split() for form in escapes.base64_forms(marker.encode()))


class Layer(IntEnum):
    """What a text may need beside the rules."""

    ESCAPES = auto()
    UNLIKE_JSON = auto()
    PERCENT = auto()
    BASE64 = auto()
    DUMP = auto()
    DECORATION = auto()
    NEARBY = auto()
    ARGUMENTS = auto()
    IMITATION = auto()
    KNOWN = auto()


# A layer is needed where all the triggers of one of its entries match.
_LAYERS = [
    (Layer.ESCAPES, (escapes.ESCAPE_TRIGGER,)),
    (Layer.UNLIKE_JSON, (escapes.ESCAPE_TRIGGER, escapes.UNLIKE_JSON_TRIGGER)),
    (Layer.PERCENT, (escapes.PERCENT_TRIGGER,)),
    (Layer.BASE64, (BASE64_TRIGGER,)),
    (Layer.DUMP, (DUMP_TRIGGER,)),
    (Layer.DECORATION, (DECORATION_TRIGGER, CUE_TRIGGER)),
    (Layer.DECORATION, (DECORATION_TRIGGER, PRIVATE_KEY_TRIGGER)),
    (Layer.NEARBY, (CUE_TRIGGER, WORD_TRIGGER)),
    (Layer.ARGUMENTS, (rf',\s*"{SHORT_FLAG}',)),
    (Layer.IMITATION, (IMITATION,)),
]
_BY_CONTEXT = {Layer.NEARBY, Layer.ARGUMENTS, Layer.DECORATION, Layer.PERCENT, Layer.BASE64, Layer.DUMP}


class Plan(NamedTuple):
    layers: frozenset[Layer]
    rules: tuple[Rule, ...]
    # Whether what is found could depend on where a JSON string starts and ends.
    needs_context: bool


NOTHING_TO_DO = Plan(frozenset(), (), needs_context=False)


@cache
def built_in_rules() -> list[Rule]:
    """From the most specific to the least."""
    names = Names()
    return [
        *shape_rules(),
        *PRIVATE_KEY_RULES,
        *PLACE_RULES,
        *table_rules(names),
        *record_rules(names),
        label_rule(names, NAME_ENDING),
        yaml_rule(names),
        *field_rules(names, NAME_ENDING),
        qualified_rule(names),
    ]


class Gate:
    """Immutable, and safe to share between threads."""

    def __init__(self, known: str | None) -> None:
        """`known` is the trigger of the known values. They share the pass, and so add nothing to its cost."""
        self._layers = [*_LAYERS, (Layer.KNOWN, (known,))] if known else _LAYERS
        entries = [*(triggers for _, triggers in self._layers), *(rule.triggers for rule in built_in_rules())]
        # Each state of the automaton costs in proportion to all the patterns. So those that start with a name are one
        # pattern at first. Where it matches, a second pass tells them apart, and tries what they need beside them.
        named = [triggers for triggers in entries if triggers[0].startswith(AFTER_A_NAME)]
        tails = "|".join(triggers[0].removeprefix(AFTER_A_NAME) for triggers in named)
        others = dict.fromkeys(trigger for triggers in entries if triggers not in named for trigger in triggers)
        self._patterns = [f"{AFTER_A_NAME}(?:{tails})", *others]
        self._named = list(dict.fromkeys(trigger for triggers in named for trigger in triggers))
        self._first_pass, self._second_pass = gate(self._patterns), cache(lambda: gate(self._named))
        self._plan_for = lru_cache(maxsize=4096)(self._make_plan)

    def plan(self, data: bytes) -> Plan:
        if not (indexes := self._first_pass(data)):
            return NOTHING_TO_DO
        if 0 in indexes:
            indexes += [len(self._patterns) + index for index in self._second_pass()(data) or ()]
        return self._plan_for(*indexes)

    def _make_plan(self, *indexes: int) -> Plan:
        patterns = self._patterns + self._named
        matched = {patterns[index] for index in indexes}
        layers = frozenset(layer for layer, triggers in self._layers if matched.issuperset(triggers))
        rules = tuple(rule for rule in built_in_rules() if matched.issuperset(rule.triggers))
        needs_context = bool(layers & _BY_CONTEXT) or not all(rule.is_shape for rule in rules)
        return Plan(layers, rules, needs_context) if layers or rules else NOTHING_TO_DO


shared_gate = lru_cache(maxsize=4)(Gate)
