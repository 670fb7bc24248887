"""`epicctl packs`, and the files that it writes."""

import json
import os
import stat

import pytest
import yaml
from tests.support.daemon import epicctl, eventually

from epicd.cli.options import config_folder
from epicd.cli.packs.indicator import LOOKUPS
from epicd.config import paths
from epicd.config.adapters import library


@pytest.fixture
def folder(tmp_path):
    assert epicctl("init", tmp_path / "config").returncode == 0
    return tmp_path / "config"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def server_for(name):
    adapter = library.find(name, {})
    server = {"kind": "Server", "name": name, "adapter": name, "url": "https://api.example"}
    server["urls"] = dict.fromkeys([*adapter.hosts][1:], "https://api.example")
    return server | {kind: dict.fromkeys(getattr(adapter, kind), "0123456789") for kind in ("credentials", "settings")}


def test_every_pack_fits_the_starter_and_the_others_and_passes_its_own_tests(folder):
    (folder / "agents.d/products.yaml").write_text(yaml.safe_dump_all(map(server_for, LOOKUPS)))
    folder.chmod(0o750)
    for name in ("SSH-Guard", "alertmanager", "kubernetes", "indicator"):
        done = epicctl("packs", "add", name, folder, umask=0o077)
        assert done.returncode == 0, done.stderr
    listed = json.loads(epicctl("packs", "--config", folder, "--json").stdout)
    assert [one["name"] for one in listed if one["added"]] == "alertmanager host indicator kubernetes ssh-guard".split()
    written = ("privileged.d", "privileged.d/units.yaml", "secrets/alertmanager-token")
    assert [stat.S_IMODE((folder / name).stat().st_mode) for name in written] == [0o750, 0o640, 0o640]

    assert json.loads(epicctl("check", folder, "--json").stdout)["faults"] == []
    tested = json.loads(epicctl("test", folder, "--json").stdout)
    assert [one for one in tested["cases"] if not one["ok"] or one["warnings"]] == []
    assert {one["test"] for one in tested["cases"]} == {"default", *(one["name"] for one in listed)}


@pytest.mark.parametrize(
    ("name", "file", "text", "said"),
    [
        ("ssh-guard", "agents.d/ssh-guard.yaml", "{kind: Agent, name: mine}", "ssh-guard.yaml already exists"),
        ("host", "agents.d/mine.yaml", "{kind: Agent, name: host}", "does not fit this configuration"),
        ("host", "agents.d/mine.yaml", "{kind: Policy, name: mine, tiers: {deny: [restart]}}", "wanted approve"),
        ("host", "agents.d/mine.yaml", "kind: Agnet", "the configuration has a fault"),
        ("host", "tests.d", "", "Not a directory"),
        ("indicator", "agents.d/mine.yaml", "", "no Server has an adapter"),
        ("ssh-gaurd", "agents.d/mine.yaml", "", 'did you mean "ssh-guard"'),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(folder, name, file, text, said):
    (folder / file).write_text(text)
    before, done = contents(folder), epicctl("packs", "--config", folder, "add", name)
    assert (done.returncode, said in done.stderr, contents(folder)) == (1, True, before), done.stderr


def test_a_running_daemon_serves_a_pack_and_an_edited_pack_is_never_overwritten(daemon):
    daemon.write("{kind: Agent, name: a}").start()
    assert epicctl("packs", "add", "host", daemon.config).returncode == 0
    eventually(lambda: "host" in [one["name"] for one in daemon.get("/v1/agents")])
    assert daemon.call("host.get_hostname", agent="host")["calls"][0]["result"].strip() == os.uname().nodename
    (edited := daemon.config / "servers.d/host.yaml").write_text(text := edited.read_text() + "# mine\n")
    assert "already has the pack" in epicctl("packs", "add", "host", daemon.config).stderr
    assert (epicctl("packs", "add", "alertmanager", daemon.config).returncode, edited.read_text()) == (0, text)
    daemon.post("/v1/reload")
    assert daemon.records(type="config.refused") == []


def test_the_default_folder_is_the_services_unless_the_user_has_one(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setattr(paths, "SERVICE_CONFIG", service := tmp_path / "etc")
    found = [config_folder(None)]
    for made in (service, own := tmp_path / "epicd"):
        made.mkdir()
        found.append(config_folder(None))
    assert found == [own, service, own]
