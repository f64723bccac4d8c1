"""A PostgreSQL server or a Citus cluster that is already running, named by CLEVERAGENTS_TEST_POSTGRES."""

from contextlib import closing
from urllib.parse import urlsplit

import psycopg

import cleveragents

from .postgres import Server, name_of

SHARDS = 4
_WORKERS = "SELECT nodename, nodeport FROM pg_dist_node WHERE groupid > 0 AND noderole = 'primary' ORDER BY nodeid"


def supplied_server(url):
    server = SuppliedServer(url)
    is_citus = server.execute("SELECT 1 FROM pg_extension WHERE extname = 'citus'")
    return Cluster(url, server.execute(_WORKERS)) if is_citus else server


class SuppliedServer(Server):
    """Only the databases that are made here are touched, and `close` drops them."""

    def __init__(self, url):
        self._parts = parts = urlsplit(url)
        self.user, self.host, self.port = parts.username, parts.hostname, parts.port or 5432
        self._made = set()

    def url(self, database=None):
        login = self._parts.netloc.rpartition("@")[0]
        return f"postgresql://{login}@{self.host}:{self.port}/{database or name_of(self._parts.path)}"

    def create_database(self, name, source, encoding):
        super().create_database(name, source, encoding)
        self._made.add(name)

    def drop_database(self, url):
        super().drop_database(url)
        self._made.discard(name_of(url))

    def close(self):
        for name in [*self._made]:
            self.drop_database(self.url(name))


class Cluster(SuppliedServer):
    """Citus does not make a new database on its workers, so each is made on every node."""

    def __init__(self, url, workers):
        super().__init__(url)
        self.workers = [SuppliedServer(url) for _ in workers]
        for worker, address in zip(self.workers, workers, strict=True):
            worker.host, worker.port = address

    def create_database(self, name, source, encoding):
        is_copy = source != "template0"
        if is_copy:
            self._shut(source)
        for node in (super(), *self.workers):
            node.create_database(name, source, encoding)
            if is_copy:
                node.execute(f"ALTER DATABASE {source} ALLOW_CONNECTIONS true")
        if not is_copy and encoding == "UTF8":
            self._join_nodes(name)

    def drop_database(self, url):
        self._shut(name_of(url))
        for node in (super(), *self.workers):
            node.drop_database(url)

    def prepare(self, url):
        with closing(cleveragents.UnitOfWork(url)) as database:
            database.distribute(SHARDS)
        return url

    def _shut(self, name):
        """Citus has processes in each database that connect to the other nodes, and would keep it in use."""
        for statement in (
            f"ALTER DATABASE {name} ALLOW_CONNECTIONS false",
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'",
        ):
            for node in (self, *self.workers):
                node.execute(statement)

    def _join_nodes(self, name):
        for node in (*self.workers, self):
            with psycopg.connect(node.url(name), autocommit=True) as connection:
                connection.execute("CREATE EXTENSION citus")
                if node is self:
                    connection.execute("SELECT citus_set_coordinator_host(%s, %s)", (self.host, self.port))
                    for worker in self.workers:
                        connection.execute("SELECT citus_add_node(%s, %s)", (worker.host, worker.port))
