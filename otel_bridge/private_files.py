"""Files and folders that hold evidence, which only their user may read."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path


def make_private_folder(path: Path) -> None:
    """One that exists keeps its mode, since it may be the user's own, or shared."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)


def write_private_file(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Writes a file, or replaces one, durably. A reader sees all of it or none.

    What is no ordinary file, such as /dev/stdout or a pipe, is just written to.
    """
    pieces = [content] if isinstance(content, bytes) else content
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            stream.writelines(pieces)
        return
    # A link stays a link. A new file, unlike a change of mode, shuts out whoever has the old one open.
    target = path.resolve()
    try:
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".draft-")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with open(descriptor, "wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException:
        os.unlink(draft)
        raise
