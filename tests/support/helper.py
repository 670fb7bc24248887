"""The real helper, socket-activated in a network namespace of its own, so that nft never sees the host's firewall."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support import needs
from tests.support.daemon import eventually


class Helper:
    """Make it before the daemon starts, and call `admit` after each start. It takes root."""

    def __init__(self, daemon, config=None):
        needs.root()
        self.daemon, self.config = daemon, config or daemon.config
        self.socket, self.pid_file = daemon.socket.with_name("helper"), daemon.socket.with_name("pid")
        self.process = None
        daemon.env["EPICD_HELPER_SOCKET"] = str(self.socket)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return (self.daemon.folder / "helper.log").read_text()

    def start(self):
        command = ["unshare", "--net", needs.program("systemd-socket-activate"), f"--listen={self.socket}"]
        command += [sys.executable, "-m", "epicd.helper", f"--config={self.config}", f"--pid-file={self.pid_file}"]
        with (self.daemon.folder / "helper.log").open("ab") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log)

        def listens():
            assert self.process.poll() is None, self.log
            return self.socket.exists()

        eventually(listens)
        assert not os.path.samefile(self.namespace, "/proc/self/ns/net")  # noqa: PTH121
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(60)
        self.socket.unlink(missing_ok=True)

    @property
    def namespace(self):
        return Path(f"/proc/{self.process.pid}/ns/net")

    def admit(self, pid=None):
        self.pid_file.write_text(f"{pid or self.daemon.process.pid}\n")

    def nft(self, *words):
        command = ["nsenter", f"--net={self.namespace}", needs.program("nft"), *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
