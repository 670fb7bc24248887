"""The manual's example under the shipped units, which a real systemd applies in namespaces of its own."""

import json
import subprocess

import pytest
from tests.commands.documents import command, faults, server
from tests.docs.pages import blocks
from tests.support import needs
from tests.support.daemon import ROOT
from tests.support.documents import agent
from tests.tools.booted import CGROUPS, PYTHON, booted
from tests.tools.boxes import FREE, given

GREET = "import socket; s = socket.socket(socket.AF_UNIX); s.connect('/run/epicd-helper.sock'); print(s.recv(999))"
UNITS = {name: (ROOT / "systemd" / name).read_text() for name in ("epicd-helper.socket", "epicd-helper.service")}


def test_systemd_accepts_the_units(tmp_path):
    for name, text in UNITS.items():
        (tmp_path / name).write_text(text.replace("/opt/epicd/bin/epicd-helper", "/bin/true"))
    verify = [needs.program("systemd-analyze"), "verify", "--recursive-errors=no", *tmp_path.iterdir()]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_daemon_with_no_capabilities_blocks_an_address_and_restarts_a_unit():
    needs.root()
    nft, systemctl = needs.program("nft"), needs.program("systemctl")
    if not (CGROUPS and PYTHON.exists()):
        pytest.skip(f"it takes the unified cgroup tree, and {PYTHON}")
    (firewall,) = [one.text for one in blocks("yaml", pages=["docs/how-to/commands.md"]) if "privileged" in one.text]
    restart = command("/opt/bin/systemctl", "restart", "--", "{{ args.unit }}", parameters={"unit": {"format": "unit"}})
    files = {f"units/{name}": text for name, text in UNITS.items()} | {
        "etc/epicd/privileged.d/firewall.yaml": firewall + "env: {PATH: /opt/bin}\n",
        "etc/epicd/privileged.d/units.yaml": json.dumps(
            server("units", commands={"restart": restart}, privileged=True)
        ),
        "units/epicd.service.d/more.conf": "[Unit]\nWants=epicd-helper.socket set.service\nAfter=set.service\n",
        # The host's root, who owns /usr, is not this machine's root. So the helper is given copies of its programs.
        "units/set.service": f"[Service]\nType=oneshot\nExecStart=install -Dt /opt/bin {nft} {systemctl}\n"
        "ExecStart=nft 'add table inet blocklist; add set inet blocklist blocked { type ipv4_addr; flags timeout; }'\n",
        "units/web.service": "[Service]\nType=oneshot\nExecStart=touch /var/restarted\n",
    }
    own = {"greet": command("python", "-Sc", GREET), "caps": command("grep", "CapEff", "/proc/self/status")}
    with booted((ROOT / "systemd/epicd.service").read_text(), server(commands=own), agent(), FREE, files=files) as d:
        assert faults(d) == []
        given(d, "firewall.block_ip", ip="192.0.2.7")
        assert "192.0.2.7" in str(given(d, "firewall.list_blocked"))
        given(d, "units.restart", unit="web.service")
        assert (d.folder / "var/restarted").exists()
        assert "answers only the main process of epicd.service" in given(d, "c.greet")
        assert given(d, "c.caps").split() == ["CapEff:", 16 * "0"]
