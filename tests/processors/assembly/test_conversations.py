"""Generated conversations come back from each main dialect, whatever the order and repeats of their records."""

import itertools
import json
import random

import pytest

from tests.processors.assembly.renderings import RENDERINGS
from tests.support.evidence import assembled, story
from tests.support.telemetry import Trace, logs_body, traces_body

# Few words, so that equal messages and equal calls are common.
WORDS = ["yes", "no", "go on", "café 订单"]


class Play:
    """Plays a random conversation into a trace, and keeps the story that its evidence should tell."""

    def __init__(self, rng, rendering):
        self.rng, self.rendering = rng, rendering
        self.trace, self.story = Trace(), []
        self.clock, self.ids = itertools.count(1), itertools.count()
        self.repeats_ids = rng.random() < 0.2
        self.has_tool_spans = rng.random() < 0.7
        # The spans whose content a later model call repeats.
        self.spare = []
        self.converse("main", None, turns=rng.randint(1, 4))

    def converse(self, name, parent, turns):
        system, history = f"You are {name}.", []
        # Two conversations that make the very same call, under the same id, can't be told apart once a span is lost.
        tools = [f"{tool}{next(self.ids)}" for tool in "ab"]
        self.story.append(f"system: {system}")
        for _ in range(turns):
            agent = self.rendering.agent(self.trace, next(self.clock), 9000, name, parent)
            history.append(("user", self.rng.choice(WORDS)))
            self.story.append(f"user: {history[-1][1]}")
            for _ in range(self.rng.randint(0, 3)):
                self.step(system, history, agent, tools, may_delegate=parent is None)
            self.reply(system, history, agent, self.rng.choice(WORDS), [])
            self.end(agent)

    def end(self, span):
        span.end_time_unix_nano = self.trace.root.start_time_unix_nano + next(self.clock) * 10**9

    def reply(self, system, history, agent, text, calls):
        span = self.rendering.model(self.trace, next(self.clock), system, history, ("assistant", text, calls), agent)
        history.append(("assistant", text, calls))
        self.story += [f"assistant: {text}"] * bool(text)
        self.story += [f"call {name} {json.dumps(arguments)}" for _, name, arguments, _ in calls]
        return span

    def step(self, system, history, agent, tools, may_delegate):
        rng = self.rng
        calls = [
            (
                f"call_{place if self.repeats_ids else next(self.ids)}",
                rng.choice(tools),
                {"n": rng.randint(0, 1)},
                rng.choice(WORDS),
            )
            for place in range(rng.randint(1, 3))
        ]
        spare = [self.reply(system, history, agent, rng.choice([None, *WORDS]), calls)]
        for call in calls:
            if self.has_tool_spans:
                span = self.rendering.tool(self.trace, next(self.clock), 9000, call, agent)
                if may_delegate and rng.random() < 0.2:
                    self.converse("helper", span, turns=1)
                else:
                    spare.append(span)
                self.end(span)
            history.append(("tool", call))
            self.story.append(f"result {call[1]}: {call[3]}")
        self.spare += spare

    def scrambled(self):
        parts = [("traces", traces_body([span])) for span in self.trace.spans]
        parts += [("logs", logs_body([log])) for log in self.trace.logs]
        parts += self.rng.sample(parts, len(parts) // 3)
        self.rng.shuffle(parts)
        return parts


@pytest.mark.parametrize("dialect", RENDERINGS)
def test_a_conversation_comes_back_whatever_the_order_and_repeats(dialect):
    for seed in range(25):
        play = Play(random.Random(seed), RENDERINGS[dialect])
        document, report = assembled(play.trace.exports())
        assert story(document) == play.story, seed
        assert (report["status"], report["findings"]) == ("captured", []), seed
        if seed < 4:
            assert assembled(play.scrambled()) == (document, report), seed


@pytest.mark.parametrize("dialect", RENDERINGS)
def test_lost_spans_cost_nothing_that_later_history_holds(dialect):
    for seed in range(100, 130):
        play = Play(rng := random.Random(seed), RENDERINGS[dialect])
        lost = {span.span_id for span in play.spare if rng.random() < 0.3}
        play.trace.spans = [pair for pair in play.trace.spans if pair[1].span_id not in lost]
        play.trace.logs = [log for log in play.trace.logs if log.span_id not in lost]
        # Without its span, a result's time among its parallel calls is not known.
        assert sorted(story(assembled(play.trace.exports())[0])) == sorted(play.story), seed
