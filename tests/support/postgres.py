"""A real PostgreSQL server of the tests' own, on a free loopback port."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


def find_programs():
    """The folder with initdb, or None."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self, folder):
        self._folder, self._programs, self._names = folder, find_programs(), itertools.count()
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as held:
            self.port = held.getsockname()[1]
        self._run("initdb", "-D", "data", "-U", "bridge", "-A", "trust", "-E", "UTF8", "--no-sync")

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL, timeout=120)

    def start(self):
        # Only the server crashes here, never the machine, so nothing needs to reach the disk.
        options = f"-p {self.port} -c fsync=off -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-w", "-o", options)

    def stop(self):
        """As a crash does."""
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate", "-w")

    def new_database(self):
        """The URL of an empty schema, which is far quicker to make and to remove than a database."""
        import psycopg

        url, name = f"postgresql://bridge@127.0.0.1:{self.port}/postgres", f"evidence_{next(self._names)}"
        with psycopg.connect(url) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{url}?options=-csearch_path%3D{name}"


@contextmanager
def running_postgres(within=None):
    with tempfile.TemporaryDirectory(dir=within) as folder:
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()
