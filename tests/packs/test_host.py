"""The host pack under the shipped units, with a real systemd and D-Bus in namespaces of their own."""

import json
from pathlib import Path

import pytest
from tests.packs.adding import add
from tests.support import needs
from tests.support.daemon import ROOT, epicctl, eventually
from tests.support.documents import agent
from tests.support.journald import journald
from tests.tools.booted import CGROUPS, PYTHON, booted
from tests.tools.boxes import given

BUS = """<busconfig><type>system</type><listen>unix:path=/run/dbus/system_bus_socket</listen>
<policy context="default"><allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
</policy></busconfig>"""


def test_the_unprivileged_service_answers_each_question(tmp_path):
    needs.root()
    if not (CGROUPS and PYTHON.exists()):
        pytest.skip(f"it takes the unified cgroup tree, and {PYTHON}")
    epicctl("packs", "add", "host", tmp_path, check=True)
    files = {
        f"etc/epicd/{name}": Path(tmp_path, name).read_text()
        for name in ("servers.d/host.yaml", "policies.d/host.yaml")
    }
    files |= {
        "etc/bus.conf": BUS,
        "units/epicd.service.d/more.conf": "[Unit]\nWants=dbus.service web.service\nAfter=dbus.service web.service\n",
        "units/dbus.socket": "[Socket]\nListenStream=/run/dbus/system_bus_socket\n",
        "units/dbus.service": "[Unit]\nRequires=dbus.socket\n[Service]\n"
        f"ExecStart={needs.program('dbus-daemon')} --config-file=/etc/bus.conf --address=systemd: --nofork\n",
        "units/web.service": "[Service]\nType=oneshot\nExecStart=false\n",
    }
    with booted((ROOT / "systemd/epicd.service").read_text(), agent(), files=files) as d:
        assert [one["unit"] for one in given(d, "host.list_failed_units")] == ["web.service"]
        assert "epicd.service" in [one["unit"] for one in given(d, "host.list_services")]
        assert "ActiveState=failed" in given(d, "host.get_unit_status", unit="web")
        headings = {"get_disk_usage": "Use%", "get_memory_usage": "Swap", "list_sessions": "NAME"}
        headings |= {"list_listening_sockets": "Local Address", "list_connections": "Peer Address"}
        assert [tool for tool, heading in headings.items() if heading not in given(d, f"host.{tool}")] == []
        assert "systemd-journal" in str(d.call("host.read_journal", {}))


def test_the_journal_is_read_by_priority_and_age_and_logins_are_found_in_it(daemon, tmp_path):
    needs.root()

    def lines(tool, **arguments):
        (call,) = daemon.call(f"host.{tool}", arguments, "host")["calls"]
        return [line.partition(": ")[2] for line in json.loads(call["result"])]

    with journald(tmp_path / "run") as journal:
        servers = add(daemon, "host").config / "servers.d/host.yaml"
        servers.write_text(
            servers.read_text().replace("- --quiet", f"- --quiet\n      - --directory={journal.directory}")
        )
        daemon.start()
        assert lines("list_ssh_logins") == []
        journal.log("Accepted publickey for ann from 192.0.2.7", SYSLOG_IDENTIFIER="sshd-session", PRIORITY="6")
        journal.log("the disk is full", PRIORITY="3")
        assert eventually(lambda: lines("read_journal", priority="err", minutes=5)) == ["the disk is full"]
        assert lines("list_ssh_logins", minutes=5) == ["Accepted publickey for ann from 192.0.2.7"]
