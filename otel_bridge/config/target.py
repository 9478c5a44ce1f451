"""The `target` section: the agent that `serve` stands in front of."""

import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, SecretStr, model_validator

from otel_bridge.config.codex_section import CodexSettings
from otel_bridge.config.section import ConfigSection, Duration, HttpUrl, UpstreamUrl, UserPath

PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_IDS = {"run_id", "case_id", "session_id"}
_DEFAULT_REQUEST: JsonValue = {"input": "{{input}}"}
_CREDENTIAL_NAME = re.compile(r"auth|key|token|secret|password|cookie", re.IGNORECASE)
# A shorter value would be masked where it is only a word.
_MIN_SECRET_CHARS = 12


def _target_id(name: str) -> str:
    if not re.fullmatch(r"target-[a-z0-9][a-z0-9-]*", name):
        raise ValueError("write target- and then lower-case letters, digits and hyphens")
    return name


# YAML reads `PORT: 80` as a number and `DEBUG: true` as a boolean.
_AsText = BeforeValidator(lambda value: str(value).lower() if isinstance(value, int | float) else value)
_Word = Annotated[str, _AsText]
_Value = Annotated[SecretStr, _AsText]


class HttpAgent(ConfigSection):
    url: HttpUrl = Field(
        repr=False, description="Where each run is posted. It may hold {{run_id}}, {{case_id}} and {{session_id}}."
    )
    headers: dict[str, _Value] = Field(
        default={}, description="Sent with each run, such as the agent's own Authorization."
    )
    request: JsonValue = Field(
        default=_DEFAULT_REQUEST,
        description="The JSON body. {{input}} and the ids that url may hold are filled in within its strings.",
    )
    answer: str | None = Field(
        default=None,
        description="Where a JSON reply holds the answer, such as result.0.text. Default: the whole reply.",
    )
    openai_model: str | None = Field(
        default=None,
        description="Speak OpenAI's Chat Completions with this model name, in place of request and answer.",
    )

    @model_validator(mode="after")
    def _holds_together(self) -> "HttpAgent":
        if self.openai_model and self.model_fields_set & {"request", "answer"}:
            raise ValueError("openai_model sets the request and the answer, so leave those out")
        in_request = set(PLACEHOLDER.findall(str(self.request)))
        if "input" not in in_request or not in_request <= {"input", *_IDS}:
            raise ValueError(
                "request must hold {{input}}, and may also hold {{run_id}}, {{case_id}} and {{session_id}}"
            )
        values = [value.get_secret_value() for value in self.headers.values()]
        if not set(PLACEHOLDER.findall("\n".join([self.url, *values]))) <= _IDS:
            raise ValueError("url and headers may hold only {{run_id}}, {{case_id}} and {{session_id}}")
        if not all(re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) for name in self.headers):
            raise ValueError("a header's name may not hold spaces or colons")
        if not all(value.isascii() and value.strip().isprintable() for value in values):
            raise ValueError("a header's value must be one line of ASCII text")
        return self


class CommandAgent(ConfigSection):
    args: list[_Word] = Field(
        min_length=1, description="The program and its arguments. It reads the input and prints the answer."
    )
    cwd: UserPath | None = Field(default=None, description="Its working directory. Default: the bridge's.")
    env: dict[str, _Value] = Field(default={}, description="Variables to add to the bridge's own.")
    capture_content: bool = Field(
        default=False, description="Switch on the emitters' content. The agent's other exporters get it unredacted."
    )
    record_model: bool = Field(
        default=False, description="Record its model calls. {{VARIABLE}} in args becomes that variable's address."
    )
    upstreams: dict[Annotated[str, Field(pattern=r"^\w+$")], UpstreamUrl] = Field(
        default={}, description="More providers to record, as variable: base URL. It switches record_model on."
    )

    @model_validator(mode="after")
    def _takes_no_input(self) -> "CommandAgent":
        if any("input" in PLACEHOLDER.findall(argument) for argument in self.args):
            raise ValueError("the input goes to the command's standard input, never into its arguments")
        return self


class Wait(ConfigSection):
    deadline: Duration = Field(
        default=timedelta(seconds=15), description="The longest wait for a run's telemetry once the agent has answered."
    )
    batch_delay: Duration = Field(
        default=timedelta(seconds=6),
        description="How long the agent may hold a record. Waited out if the telemetry doesn't show the run's end.",
    )
    quiet: Duration = Field(
        default=timedelta(milliseconds=100), description="How long nothing more must arrive before a run is sealed."
    )

    @model_validator(mode="after")
    def _ends_in_time(self) -> "Wait":
        if self.quiet >= self.deadline:
            raise ValueError("deadline must be longer than quiet")
        return self


class TargetSettings(ConfigSection):
    id: Annotated[str, AfterValidator(_target_id)] = Field(
        default="target-agent", description="The Target's name for the evaluator."
    )
    connector_id: str = Field(default="business-http-json-v1", min_length=1, description="The evaluator's connector.")
    http: HttpAgent | None = None
    command: CommandAgent | None = None
    codex: CodexSettings | None = None
    timeout: Duration = Field(default=timedelta(minutes=5), description="How long the agent may take to answer.")
    max_concurrent_runs: int = Field(default=1, ge=1, description="Past this many runs at once, a call gets 503.")
    wait: Wait = Wait()

    @model_validator(mode="before")
    @classmethod
    def _spelled_out(cls, given: Any) -> Any:
        """`http: URL` and `command: [PROGRAM, ...]` are short for their sections, and `codex:` for its defaults."""
        if not isinstance(given, dict):
            return given
        if isinstance(given.get("command"), str):
            raise ValueError("write command as a list, such as [python, agent.py]: no shell runs it")
        if isinstance(given.get("command"), list):
            given = given | {"command": {"args": given["command"]}}
        if "codex" in given:
            given = given | {"codex": given["codex"] or {}}
        return given | {"http": {"url": given["http"]}} if isinstance(given.get("http"), str) else given

    @model_validator(mode="after")
    def _has_one_agent(self) -> "TargetSettings":
        if sum(agent is not None for agent in (self.http, self.command, self.codex)) != 1:
            raise ValueError("give exactly one of http, command and codex")
        return self

    @property
    def handed_over(self) -> dict[str, str]:
        """The headers or variables that are configured for the agent."""
        given = self.http.headers if self.http else self.command.env if self.command else {}
        return {name: value.get_secret_value() for name, value in given.items()}

    @property
    def secrets(self) -> list[str]:
        """The credentials among them, without a scheme such as Bearer."""
        values = (value for name, value in self.handed_over.items() if _CREDENTIAL_NAME.search(name))
        return [secret for value in values if len(secret := value.strip().rpartition(" ")[2]) >= _MIN_SECRET_CHARS]
