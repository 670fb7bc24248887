"""Real PostgreSQL and Temporal on loopback, and daemons that form a cluster on them."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import psycopg
import yaml
from tests.support import needs
from tests.support.daemon import Daemon, eventually
from tests.support.programs import is_listening
from tests.support.web import free_port


class Postgres:
    """It refuses to run as root, so root runs it as nobody."""

    def __init__(self, host="127.0.0.1"):
        self._bin = Path(needs.program("initdb")).resolve().parent
        self._temporary = tempfile.TemporaryDirectory(prefix="epicd-pg-")
        self._folder = Path(self._temporary.name)
        self._as = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        self.host, self.port, self.process = host, free_port(), None

    def __enter__(self):
        if self._as:
            os.chown(self._folder, 65534, 65534)
        self._create()
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self._temporary.cleanup()

    def _create(self):
        # Its order of words differs from that of bytes, as most databases' does.
        locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]
        self._run("initdb", "--no-sync", "--auth=trust", "--username=epicd", *locale, "data")
        with (self._folder / "data/pg_hba.conf").open("a") as rules:
            rules.write(f"host all epicd {self.host}/24 trust\n")

    def _run(self, program, *arguments):
        command = [self._bin / program, *arguments]
        subprocess.run(command, cwd=self._folder, check=True, stdout=subprocess.DEVNULL, **self._as)

    def url(self, database="postgres"):
        return f"postgresql://epicd@{self.host}:{self.port}/{database}"

    def start(self):
        options = ["-D", "data", "-h", self.host, "-p", str(self.port), "-k", "", "-c", "max_connections=300"]
        with (self._folder / "log").open("ab") as log:
            command = [self._bin / "postgres", *options]
            self.process = subprocess.Popen(command, cwd=self._folder, stderr=log, **self._as)

        def answers():
            assert self.process.poll() is None, (self._folder / "log").read_text()
            with suppress(psycopg.OperationalError):
                return self.sql("SELECT 1")

        eventually(answers)
        return self

    def stop(self):
        """As a crash would: sessions are cut, and the next start recovers from the write-ahead log."""
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(60)

    def signal_all(self, number):
        """Each session is a child of the server."""
        pid = self.process.pid
        self.process.send_signal(number)
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with suppress(ProcessLookupError):
                os.kill(int(child), number)

    def configure(self, name, value):
        """Open sessions take the new value too."""
        self.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        self.sql("SELECT pg_reload_conf()")

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def new_database(self):
        self.sql(f"CREATE DATABASE {(name := 'd' + uuid.uuid4().hex)}")
        return self.url(name)

    def sql(self, statement, values=None, *, url=None):
        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else None


class Standby(Postgres):
    """A streaming copy of the primary. Once it has started, each commit on the primary waits for it."""

    def __init__(self, primary, port=None):
        super().__init__()
        self._primary, self.port = primary, port or self.port

    def _create(self):
        options = ["--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
        self._run("pg_basebackup", f"--dbname={self._primary.url()}", *options)

    def start(self):
        super().start()
        self._primary.configure("synchronous_standby_names", "*")
        eventually(lambda: self._primary.sql("SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"))
        return self

    def promote(self):
        assert self.sql("SELECT pg_promote()") == [(True,)]


class PgBouncer:
    """Session mode, and otherwise the defaults."""

    def __init__(self, postgres):
        self._program, self._postgres = needs.program("pgbouncer"), postgres
        self.host, self.port = "127.0.0.1", free_port()

    def __enter__(self):
        self._file = tempfile.NamedTemporaryFile("w", prefix="epicd-pgbouncer-", suffix=".ini")
        self._file.write(
            f"[databases]\n* = host={self._postgres.host} port={self._postgres.port} user=epicd\n"
            f"[pgbouncer]\nlisten_addr = {self.host}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = session\n"
        )
        self._file.flush()
        os.fchmod(self._file.fileno(), 0o644)
        user = ["--user=nobody"] * (os.geteuid() == 0)  # it refuses to run as root
        self.process = subprocess.Popen([self._program, "--quiet", *user, self._file.name])
        eventually(lambda: is_listening(self.port))
        return self

    def __exit__(self, *_):
        self.stop()
        self._file.close()

    def stop(self):
        self.process.kill()
        self.process.wait()


class Temporal:
    """The development server of Temporal's own CLI. With a folder, its workflows outlive a restart."""

    def __init__(self, folder=None, host="127.0.0.1", listen="127.0.0.1"):
        self._program, self._folder = needs.program("temporal"), folder
        self._listen, self.port, self.process = listen, free_port(), None
        self.address = f"{host}:{self.port}"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = [self._program, "server", "start-dev", "--headless", f"--ip={self._listen}", f"--port={self.port}"]
        command += [f"--db-filename={self._folder}/temporal.db", "--sqlite-pragma=journal_mode=WAL"] * bool(
            self._folder
        )
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

        def answers():
            assert self.process.poll() is None, "Temporal has exited"
            return self.cli("operator", "namespace", "describe", "--namespace=default").returncode == 0

        eventually(answers)
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()

    def cli(self, *arguments):
        command = [self._program, *arguments, f"--address={self.address}", "--output=json"]
        return subprocess.run(command, capture_output=True, text=True)


class Cluster:
    """Its nodes read one configuration folder, and their wire servers note effects in one file."""

    def __init__(self, folder, postgres, temporal, *, scripted=True, **settings):
        self.folder, self._scripted, self._stack = Path(folder), scripted, ExitStack()
        self._postgres, self.database = postgres, postgres.new_database()
        self.settings = {
            "database": self.database,
            "temporal": {"address": temporal.address},
            "node": "${NODE}",
            "timeout": "4s",
        } | settings
        self.nodes = {}
        first = self["a"]
        self.wire, self.rewire, self.effects = first.wire, first.rewire, first.effects

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node in self.nodes.values():
            if node.process and node.process.poll() is None:
                node.process.send_signal(signal.SIGKILL)
                node.process.wait(60)
        self._stack.close()

    def __getitem__(self, name):
        if name not in self.nodes:
            node = Daemon(self.folder / name, scripted=self._scripted, env={"NODE": name})
            node.config = self.folder / "a" / "config"
            node.spec = lambda server: self.folder / f"{server}.json"
            self.nodes[name] = self._stack.enter_context(node)
        return self.nodes[name]

    def connect_through(self, *servers):
        """Call before `write`. The nodes' database URL lists these servers, in this order."""
        hosts = ",".join(f"{server.host}:{server.port}" for server in servers)
        self.settings["database"] = f"postgresql://epicd@{hosts}/{self.database.rpartition('/')[2]}"
        return self

    def write(self, *documents, **runtime):
        self["a"].write(*documents)
        self["a"].write(
            yaml.safe_dump({"kind": "Runtime", "cluster": self.settings} | runtime), name="runtime.d/r.yaml"
        )
        return self

    def start(self, names="ab", **options):
        """One letter for each node. The first that ever starts makes the keys."""
        for node in map(self.__getitem__, names):
            if holder := next((one for one in self.nodes.values() if (one.state / "audit.key").exists()), None):
                node.state.mkdir(exist_ok=True)
                for key in ("seal.key", "audit.key") if holder is not node else ():
                    shutil.copy(holder.state / key, node.state)
            node.start(**options)
        return [self[name] for name in names]

    def define(self, *documents):
        """These replace those that were last defined, on every node that is up."""
        self["a"].write(*documents, name="own.d/own.yaml")
        for node in self.nodes.values():
            if node.process.poll() is None:
                node.post("/v1/reload")

    def copy_of_config(self):
        return Path(shutil.copytree(self["a"].config, self.folder / uuid.uuid4().hex))

    def sql(self, statement, values=None):
        return self._postgres.sql(statement, values, url=self.database)

    def holder(self, run):
        """The node that has the run in hand."""
        return self[eventually(lambda: self.sql("SELECT node FROM runs WHERE id = %s", [run["id"]])[0][0])]
