"""Opens runs wherever they are kept: a store, a server or files."""

import os
from contextlib import ExitStack
from pathlib import Path

from otel_bridge.query.run_set import RunSet
from otel_bridge.query.sources import Source, StoreSource
from otel_bridge.store import Store
from otel_bridge.store.database import FILE_NAME
from otel_bridge.tokens import default_data_dir


class OpenRuns(RunSet):
    """All the runs of some places. As a context manager, it closes them when the block ends."""

    def __init__(self, sources: list[Source], resources: ExitStack) -> None:
        super().__init__(sources)
        self._resources = resources

    def __enter__(self) -> "OpenRuns":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()


def open_runs(*places: str | os.PathLike[str], token: str | None = None) -> OpenRuns:
    """A place is a data directory, a PostgreSQL URL, a server's URL with its `token`, or a file or folder of runs.

    With none, it opens your own store and those of local Targets. Raises ValueError, OSError or StoreError, also where
    only part of a file can't be read.
    """
    names = [os.fspath(place) for place in places] or [str(folder) for folder in own_folders() if is_store(folder)]
    if not names:
        raise ValueError(f"There is no store in {default_data_dir()}. Name a folder, a file or a server.")
    sources: list[Source] = []
    files = []
    with ExitStack() as resources:
        for place in names:
            if place.startswith(("http://", "https://")):
                sources.append(_server(place, token, resources))
            elif "://" in place:
                sources.append(store_source(place, resources))
            elif is_store(path := Path(place).expanduser()):
                sources.append(store_source(path, resources))
            else:
                files.append(path)
        return OpenRuns(sources + _read(files) if files else sources, resources.pop_all())


def is_store(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


def store_source(location: Path | str, resources: ExitStack) -> StoreSource:
    return StoreSource(resources.enter_context(Store(location, read_only=True)), location)


def local_targets() -> dict[str, Path]:
    return {file.parent.name: file.parent for file in sorted(default_data_dir().glob(f"targets/*/{FILE_NAME}"))}


def own_folders() -> list[Path]:
    return [default_data_dir(), *local_targets().values()]


def _server(url: str, token: str | None, resources: ExitStack) -> Source:
    from otel_bridge.query.server_source import ServerSource

    if not token:
        raise ValueError("A server needs its token: open_runs(url, token=...).")
    return resources.enter_context(ServerSource(url, token))


def _read(paths: list[Path]) -> list[Source]:
    from otel_bridge.query.conversion import Conversion
    from otel_bridge.query.run_files import RunFiles, files_in

    files = RunFiles(Conversion())
    for path in files_in(paths):
        with path.open("rb") as stream:
            if faults := files.add(stream):
                raise ValueError(f"{path}: {faults[0]}")
    return files.sources()
