"""What can stand between a service and the throwaway PostgreSQL: a proxy that fails on cue, and PgBouncer."""

import os
import select
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from .postgres import free_port, unprivileged
from .workers import PATIENCE


class Proxy(socketserver.ThreadingTCPServer):
    """Relays loopback connections. Set `moment` and it cuts the connection that sends the next commit.

    While `flowing` is clear it holds every byte. `holds_after_commit` clears it once the next commit is passed on.
    """

    daemon_threads = True

    def __init__(self, server, url):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream = (server.host, server.port)
        self.url = url.replace(f":{server.port}/", f":{self.server_address[1]}/")
        self.moment = None
        self.stays_down = self.down = False
        self.meanwhile = lambda: None  # Called after the server has answered, before the client is cut off.
        self.settled = threading.Event()
        self.holds_after_commit = False
        self.flowing = threading.Event()
        self.flowing.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.flowing.set()
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, client, in_transaction = self.server, self.request, False
        with suppress(OSError), socket.create_connection(proxy.upstream) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not proxy.down:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 20)):
                    break
                proxy.flowing.wait()
                if source is client:
                    commits = b"COMMIT\0" in data or (b"cleveragents_append(" in data and not in_transaction)
                    if commits and proxy.moment:
                        self.fail(server, data)
                        break
                    if commits and proxy.holds_after_commit:
                        proxy.holds_after_commit = False
                        proxy.flowing.clear()
                    ends = b"COMMIT\0" in data or b"ROLLBACK\0" in data
                    in_transaction = b"BEGIN " in data or (in_transaction and not ends)
                (server if source is client else client).sendall(data)

    def fail(self, server, commit):
        proxy = self.server
        moment, proxy.moment, proxy.down = proxy.moment, None, proxy.stays_down
        if moment in ("during", "ahead of"):
            self.request.shutdown(socket.SHUT_RDWR)
        if moment == "ahead of":
            # The commit is still on its way while the client tries again.
            time.sleep(0.1)
        if moment != "before":
            server.sendall(commit)
            server.recv(1 << 20)
        proxy.meanwhile()
        proxy.settled.set()


def find_pgbouncer():
    return shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


@contextmanager
def pgbouncer(server, url):
    """The URL of the same database through PgBouncer, in transaction mode with two server connections."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\n* = host={server.host} port={server.port} user={server.user}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([find_pgbouncer(), "--quiet", settings], **unprivileged()) as process:
            try:
                _wait_for(port, process)
                yield url.replace(f":{server.port}/", f":{port}/")
            finally:
                process.kill()


def _wait_for(port, process):
    deadline = time.monotonic() + PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.01)
    raise RuntimeError("PgBouncer did not start")
