"""Runs a real, temporary PostgreSQL server on a free loopback port."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .ports import free_port
from .world import snowflake


def programs() -> Path | None:
    """The folder that holds initdb and pg_ctl."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), *filter(None, [shutil.which("initdb")])]
    return Path(found[-1]).resolve().parent if found else None


class Server:
    """Starts and stops one PostgreSQL server, and creates empty databases on it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, free_port()
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root

    def run(self, program: str, *arguments: str) -> None:
        command = [str(programs() / program), *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, timeout=60)

    def start(self) -> None:
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        try:
            self.run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")
        except subprocess.CalledProcessError as error:
            error.add_note((self.folder / "log").read_text())
            raise

    def stop(self) -> None:
        self.run("pg_ctl", "-D", "data", "-m", "fast", "-w", "stop")

    def new_database(self) -> str:
        name = f"db{snowflake()}"
        self.run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "rig", name)
        return f"postgresql://rig@127.0.0.1:{self.port}/{name}"


@contextmanager
def running_server() -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder))
        if server.user:
            shutil.chown(folder, server.user)
        server.run("initdb", "-D", "data", "-U", "rig", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            server.stop()
