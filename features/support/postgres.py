"""A throwaway PostgreSQL server on loopback, for tests and benchmarks. It does not need Behave."""

import atexit
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path

INSTALL_FOLDERS = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql*/bin")
RAM_DISK = Path("/dev/shm")
RAM_DISK_ROOM = 8 * 2**30


@cache
def find_programs():
    """The folder that holds initdb and pg_ctl, or None if no server is installed."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    found = [path for folder in INSTALL_FOLDERS for path in Path("/").glob(f"{folder}/initdb")]
    return max(found).parent if found else None


def ram_disk():
    """A folder in memory, or None if there is none with room for several servers, as in most containers."""
    return RAM_DISK if os.access(RAM_DISK, os.W_OK) and shutil.disk_usage(RAM_DISK).free > RAM_DISK_ROOM else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def unprivileged():
    """Arguments for `subprocess` that drop root, as which PostgreSQL and PgBouncer refuse to run."""
    if not hasattr(os, "geteuid") or os.geteuid() != 0:
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Server:
    """Makes and drops databases on the server at `host` and `port`."""

    workers = ()

    def start(self):
        return self

    def url(self, database="postgres"):
        return f"postgresql://{self.user}@{self.host}:{self.port}/{database}"

    def fresh_database(self, template=None, encoding="UTF8"):
        """The URL of a new database: empty, or a copy of the one at the URL `template`."""
        name = f"cleveragents_test_{secrets.token_hex(6)}"
        self.create_database(name, name_of(template) if template else "template0", encoding)
        return self.url(name)

    def create_database(self, name, source, encoding):
        # A server's own locale may allow no other encoding.
        locale = "" if encoding == "UTF8" else "LC_COLLATE 'C' LC_CTYPE 'C'"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {source} ENCODING '{encoding}' {locale} {self._quickest_copy}")

    def prepare(self, url):
        """Do what this kind of server needs to a database that has the library's tables."""
        return url

    def drop_database(self, url):
        self.execute(f"DROP DATABASE IF EXISTS {name_of(url)} WITH (FORCE)")

    def execute(self, statement):
        """Run one statement in the maintenance database, and return its rows if it has any."""
        import psycopg

        with psycopg.connect(self.start().url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    @cached_property
    def _quickest_copy(self):
        # Since version 15 the default is to write every page of the template to the log too.
        [(version,)] = self.execute("SHOW server_version_num")
        return "STRATEGY FILE_COPY" if int(version) >= 150000 else ""


class PostgresServer(Server):
    """Starts on first use. `stop` keeps the data and the port; `close`, or leaving `with`, removes them.

    `durable=False` turns fsync off and keeps the files in memory if it can: commits then survive a crash of the
    server but not of the machine.
    """

    host = "127.0.0.1"
    user = "postgres"

    def __init__(self, *, durable=True):
        self.folder = None
        self.running = False
        self._durable = durable
        self._owner = os.getpid()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    @cached_property
    def port(self):
        # Chosen just before the first start, which leaves other processes little time to take it.
        return free_port()

    def start(self):
        if self.folder is None:
            self._create()
        if not self.running:
            self._run("pg_ctl", "start", "--wait", "--log", "server.log")
            self.running = True
        return self

    def stop(self, mode="fast"):
        """Stop the server. The mode "immediate" is a crash: the next start recovers from the log."""
        if self.running:
            self._run("pg_ctl", "stop", "--wait", "--mode", mode)
            self.running = False

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    @contextmanager
    def frozen(self):
        """Suspend the server's processes. The system still accepts connections and bytes for them."""
        postmaster = int((self.folder / "data" / "postmaster.pid").read_text().split()[0])
        others = self.execute("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")
        processes = [postmaster, *(pid for (pid,) in others)]
        try:
            _signal(processes, signal.SIGSTOP)
            yield
        finally:
            _signal(processes, signal.SIGCONT)

    def close(self):
        # A forked child inherits the exit handler, and must leave its parent's server alone.
        if self.folder is not None and os.getpid() == self._owner:
            self.stop("immediate")
            shutil.rmtree(self.folder)
            self.folder = None

    def _create(self):
        if find_programs() is None:
            raise RuntimeError("no PostgreSQL server is installed; install one or put its initdb on PATH")
        self.folder = Path(tempfile.mkdtemp(prefix="cleveragents-postgres-", dir=None if self._durable else ram_disk()))
        atexit.register(self.close)
        if account := unprivileged():
            os.chown(self.folder, account["user"], account["group"])
        # The C locale knows no letter case beyond ASCII, so nothing can lean on the server for that.
        self._run("initdb", "-U", self.user, "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        with (self.folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses = '{self.host}'\nport = {self.port}\nunix_socket_directories = '{self.folder}'\n"
                f"max_connections = 200\nfsync = {'on' if self._durable else 'off'}\n"
            )

    def _run(self, program, *arguments):
        command = [find_programs() / program, "--pgdata", self.folder / "data", *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **unprivileged())
        if done.returncode:
            log = self.folder / "server.log"
            raise RuntimeError(f"{program} failed: {done.stderr}{log.read_text() if log.exists() else ''}")


def _signal(processes, number):
    for pid in processes:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def name_of(url):
    return url.rpartition("/")[2]
