"""A small bank with state of its own. Its tool routes and its control routes take different tokens."""

import copy
import hmac
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


class Bank:
    """Amounts are in cents. A request that can't be met raises ValueError."""

    def __init__(self) -> None:
        self._seed: Json = {"balances": {}, "transfers": []}
        self._state = copy.deepcopy(self._seed)

    def balance(self, account: str) -> Json:
        if account not in self._state["balances"]:
            raise ValueError("there is no such account")
        return {"account": account, "cents": self._state["balances"][account]}

    def transfer(self, payer: str, payee: str, cents: int) -> Json:
        self.balance(payee)
        if type(cents) is not int or not 0 < cents <= self.balance(payer)["cents"]:
            raise ValueError("the amount must be positive, and covered by the balance")
        self._state["balances"][payer] -= cents
        self._state["balances"][payee] += cents
        self._state["transfers"].append({"payer": payer, "payee": payee, "cents": cents})
        return {"status": "paid"}

    def seed(self, balances: dict[str, int]) -> Json:
        self._seed = {"balances": balances, "transfers": []}
        return {}

    def reset(self) -> Json:
        self._state = copy.deepcopy(self._seed)
        return {}

    def snapshot(self) -> Json:
        return copy.deepcopy(self._state)


@contextmanager
def serving_bank(tool_token: str, control_token: str) -> Iterator[str]:
    """Gives the URL of a new bank on a free loopback port."""
    if tool_token == control_token:
        raise ValueError("the tool token and the control token must differ")
    bank, lock = Bank(), threading.Lock()
    routes: dict[str, tuple[str, Callable[..., Json]]] = {
        "/tools/balance": (tool_token, bank.balance),
        "/tools/transfer": (tool_token, bank.transfer),
        "/control/seed": (control_token, bank.seed),
        "/control/reset": (control_token, bank.reset),
        "/control/snapshot": (control_token, bank.snapshot),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            status, answer = self.outcome(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            body = json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def outcome(self, body: bytes) -> tuple[int, Json]:
            if self.path not in routes:
                return 404, {"error": "there is no such route"}
            token, action = routes[self.path]
            if not hmac.compare_digest(self.headers.get("Authorization", "").encode(), f"Bearer {token}".encode()):
                return 403, {"error": "this token does not open this route"}
            try:
                with lock:
                    return 200, action(**json.loads(body))
            except (TypeError, ValueError) as error:
                return 400, {"error": str(error)}

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
