"""Bearer tokens in files, and the default data directory."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

TOKEN_FILE = "token"


def default_data_dir() -> Path:
    return platformdirs.user_data_path("otel-bridge", appauthor=False)


def read_bearer_token(path: str | os.PathLike[str]) -> str:
    """The token in a file. Raises ValueError for an empty file or a stand-in, and OSError for no file."""
    token = Path(path).read_text(encoding="utf-8-sig", errors="replace").strip()
    if not token or token.upper() in ("REPLACE_ME", "NO_AUTH"):
        raise ValueError(f"{path} holds no token yet: write a long random one to it")
    if not (token.isascii() and token.isprintable()):
        raise ValueError(f"{path} must hold one line of ASCII text, saved as UTF-8")
    return token


def ensure_token(path: Path) -> str:
    """The token in a file, which is made, readable by its owner alone, if there is none."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(32) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            # A link appears whole or not at all, and never replaces another process's token.
            os.link(draft.name, path)
    return read_bearer_token(path)
