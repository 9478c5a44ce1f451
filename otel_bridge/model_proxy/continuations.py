"""With `previous_response_id`, the provider holds the conversation, and a request has only what is new."""

from collections import OrderedDict
from typing import NamedTuple

_MAX_CHARS = 16 << 20


class _Turn(NamedTuple):
    previous_id: str
    # The request's and the reply's items, as JSON text with no brackets around it.
    items: str


class Continuations:
    """The latest responses, so that each call is recorded with all that the model was shown. Not thread-safe."""

    def __init__(self) -> None:
        self._turns: OrderedDict[str, _Turn] = OrderedDict()
        self._chars = 0

    def remember(self, response_id: str, previous_id: str, asked: str, answered: str) -> None:
        """`asked` and `answered` are JSON lists."""
        if response_id not in self._turns:
            turn = self._turns[response_id] = _Turn(previous_id, _joined(_inside(asked), _inside(answered)))
            self._chars += len(response_id) + len(turn.items)
        while self._chars > _MAX_CHARS:
            oldest_id, oldest = self._turns.popitem(last=False)
            self._chars -= len(oldest_id) + len(oldest.items)

    def history(self, previous_id: str, asked: str) -> tuple[str, bool]:
        """The JSON list `asked`, after the turns that are known to lead to it, and whether those are all."""
        turns: dict[str, str] = {}
        while previous_id in self._turns and previous_id not in turns:
            self._turns.move_to_end(previous_id)
            turn = self._turns[previous_id]
            turns[previous_id], previous_id = turn.items, turn.previous_id
        return f"[{_joined(*reversed(turns.values()), _inside(asked))}]", not previous_id


def _inside(json_list: str) -> str:
    return json_list[1:-1].strip()


def _joined(*items: str) -> str:
    return ",".join(filter(None, items))
