"""How Codex is run."""

from pathlib import Path
from typing import Literal

from pydantic import Field, JsonValue, field_validator

from otel_bridge.config.section import ConfigSection, UserPath


class CodexSettings(ConfigSection):
    command: tuple[str, ...] = Field(
        default=("codex",), min_length=1, description="The Codex program, and any arguments before `app-server`."
    )
    workspace: UserPath | None = Field(
        default=None,
        description="A folder to work on. Each run gets a copy of its own, deleted afterwards. Unset: an empty one.",
    )
    in_place: bool = Field(
        default=False, description="Work in `workspace` itself. Changes then last, and runs at once share them."
    )
    sandbox: Literal["read-only", "workspace-write", "danger-full-access"] = Field(
        default="workspace-write", description="Codex's sandbox for commands. A request to leave it is always declined."
    )
    model: str | None = Field(default=None, description="Unset: the model in Codex's own configuration.")
    instructions: str | None = Field(default=None, description="Developer instructions, added to Codex's own.")
    home: UserPath | None = Field(
        default=None, description="`CODEX_HOME`: Codex's configuration and login. Unset: Codex's default."
    )
    config: dict[str, JsonValue] = Field(
        default={}, repr=False, description="Keys of Codex's `config.toml` to override in each run."
    )

    @field_validator("workspace", "home")
    @classmethod
    def _is_folder(cls, path: Path | None) -> Path | None:
        if path and not path.is_dir():
            raise ValueError("this folder does not exist")
        return path and path.resolve()
