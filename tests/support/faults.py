"""What can happen to a running daemon and its host."""

import os
import resource
import signal
import sys
import time
from contextlib import contextmanager, suppress

from tests.support.daemon import ROOT, SCRIPTED, WIRE
from tests.support.documents import TOOLS, policy
from tests.support.forked import Forked
from tests.support.traffic import AGENTS


@contextmanager
def full_disk(d):
    """A limit on file size makes each write fail, as a full disk does, and takes no privilege to set."""
    limits = resource.prlimit(d.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(d.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    yield
    resource.prlimit(d.process.pid, resource.RLIMIT_FSIZE, limits)


class Faults:
    """Configures the daemon with the server `s`, which starts only while there is no file `down`."""

    def __init__(self, daemon, chance):
        self.daemon, self.chance = daemon, chance
        self.down, self.pid = daemon.folder / "down", daemon.folder / "server.pid"
        daemon.write(policy(), name="policies.d/p.yaml").write(*AGENTS, name="agents.d/a.yaml")
        self._write_server()

    def _write_server(self):
        # It lifts the limit that it would inherit from a daemon whose disk is "full".
        script = 'ulimit -Sf unlimited; test ! -e "$1" && echo $$ > "$2" && exec "$3" -S "$4" "$5"'
        arguments = map(str, (self.down, self.pid, sys.executable, WIRE, self.daemon.spec("s")))
        server = self.daemon.wire("s", [*TOOLS, "lift"], env={"N": str(self.chance.random())})
        self.daemon.write(server | {"command": ["sh", "-c", script, "-", *arguments]}, name="servers.d/s.yaml")

    def _a_while(self):
        time.sleep(self.chance.uniform(0.1, 0.5))

    def server_outage(self):
        self.down.touch()
        with suppress(ProcessLookupError, ValueError):
            os.kill(int(self.pid.read_text()), signal.SIGKILL)
        self.pid.write_text("")
        self._a_while()
        self.down.unlink()

    def server_restart(self):
        self._write_server()
        self.daemon.post("/v1/reload")

    def file_away(self):
        every = sorted(self.daemon.config.glob("*.d/*.yaml"))
        away = self.chance.sample(every, self.chance.randint(1, len(every)))
        for path in away:
            path.rename(path.with_name(".away"))
        self.daemon.http.post("/v1/reload")
        self._a_while()
        for path in away:
            path.with_name(".away").rename(path)
        self.daemon.post("/v1/reload")

    def full_disk(self):
        with full_disk(self.daemon):
            self._a_while()

    def kill(self):
        self.daemon.stop(signal.SIGKILL)
        self.pid.write_text("")

    def kill_twice(self):
        """The second time while it starts and recovers."""
        self.kill()
        daemon = self.daemon
        daemon.process = Forked(daemon.command[len(SCRIPTED) :], daemon.env, ROOT, daemon.folder / "epicd.log")
        time.sleep(self.chance.uniform(0.05, 0.8))
        self.kill()

    def kill_and_tear_checkpoints(self):
        self.kill()
        with (self.daemon.state / "checkpoints.jsonl").open("ab") as file:
            file.write(self.chance.choice([bytes(4096), b'{"kind": "checkp', b'{"k' + bytes(100)]))

    def kill_and_tear_store(self):
        self.kill()
        wal = self.daemon.state / "epicd.db-wal"
        os.truncate(wal, self.chance.randrange(wal.stat().st_size + 1))
