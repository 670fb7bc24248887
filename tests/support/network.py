"""Network namespaces that are joined only to each other: one for the servers, and one for each node."""

import ctypes
import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from tests.support import needs
from tests.support.daemon import eventually
from tests.support.programs import running

SERVERS = "203.0.113.1"
_CLONE_NEWNET = 0x40000000


class Namespace:
    def __init__(self, stack, address):
        self.address = address
        self.pid = stack.enter_context(running(needs.program("unshare"), "--net", "cat", stdin=subprocess.PIPE)).pid
        self.path = Path(f"/proc/{self.pid}/ns/net")
        eventually(lambda: not self.path.samefile("/proc/thread-self/ns/net"))
        self.prefix = [needs.program("nsenter"), f"--net={self.path}"]  # runs a command in the namespace
        self.ip("link set dev lo up", f"address add {address}/32 dev lo")

    def ip(self, *commands):
        command = [*self.prefix, needs.program("ip"), "-batch", "-"]
        subprocess.run(command, input="\n".join(commands), text=True, check=True)

    @contextmanager
    def entered(self):
        """This thread's new sockets and processes belong to the namespace, and stay there."""
        with Path("/proc/thread-self/ns/net").open() as original, self.path.open() as own:
            _enter(own)
            try:
                yield
            finally:
                _enter(original)

    @contextmanager
    def dropping(self, match):
        """Drops packets as they arrive, so their sender gets no error."""
        nft = [*self.prefix, needs.program("nft")]
        table = f"table ip cut {{ chain input {{ type filter hook input priority 0; {match} drop; }}; }}"
        subprocess.run([*nft, table], check=True)
        try:
            yield
        finally:
            subprocess.run([*nft, "delete table ip cut"], check=True)


class Network(ExitStack):
    def __enter__(self):
        if os.geteuid() != 0:
            pytest.skip("only root can enter a network namespace")
        self.servers, self._nodes = Namespace(self, SERVERS), {}
        return self

    def attach(self, node):
        """Call before the node starts. The test still reaches the node, over its Unix socket."""
        number = len(self._nodes) + 2
        own = self._nodes[node] = Namespace(self, f"203.0.113.{number}")
        link = f"veth{number}"
        self.servers.ip(f"link add name {link} type veth peer name {link} netns {own.pid}")
        for one, peer in ((own, self.servers), (self.servers, own)):
            one.ip(f"link set dev {link} up", f"route add {peer.address}/32 dev {link}")
        node.program = [*own.prefix, *node.program]

    @contextmanager
    def cut(self, node, *servers):
        """No packet passes between the node and these servers, in either direction."""
        own, ports = self._nodes[node], ", ".join(str(server.port) for server in servers)
        with (
            self.servers.dropping(f"ip saddr {own.address} tcp dport {{ {ports} }}"),
            own.dropping(f"ip saddr {SERVERS} tcp sport {{ {ports} }}"),
        ):
            yield


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot enter the network namespace")
