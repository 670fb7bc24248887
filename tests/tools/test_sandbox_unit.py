"""The sandbox and reloads under the shipped unit, which a real systemd applies."""

import subprocess
from hashlib import sha256

import pytest
from tests.support import needs
from tests.support.daemon import ROOT, eventually
from tests.support.documents import agent, runtime
from tests.tools.booted import CGROUPS, PYTHON, booted
from tests.tools.boxes import FREE, builtin, given, refusal


@pytest.fixture
def unit():
    needs.root()
    needs.program("systemd-analyze")
    if not (CGROUPS and PYTHON.exists()):
        pytest.skip(f"it takes the unified cgroup tree, and {PYTHON}")
    return (ROOT / "systemd/epicd.service").read_text()


def test_systemctl_reload_rotates_secrets(unit):
    files = {
        "etc/epicd/environment": "API_TOKEN=the-first-token\nGONE=here\n",
        "etc/key": "a-credential",
        "units/epicd.service.d/more.conf": "[Unit]\nWants=reload.path\n[Service]\nLoadCredential=key:/etc/key\n",
        "units/reload.path": "[Path]\nPathChanged=/etc/epicd/environment\n",
        "units/reload.service": "[Service]\nExecStart=systemctl reload epicd\n",
    }
    server = {"kind": "Server", "name": "s", "command": ["python", "-S", "/opt/source/tests/tools/prying_server.py"]}
    server["env"] = {"SEEN": "${API_TOKEN}|${GONE:-unset}|${credential:key}"}

    # Whether a reload renews a credential depends on systemd's version.
    version = subprocess.run([needs.program("systemctl"), "--version"], capture_output=True, text=True).stdout
    credential = "a-new-credential" if version.startswith("systemd 252 ") else "a-credential"

    def sees(text):
        return sha256(text.encode()).hexdigest() in given(d, "s.do", command='printf %s "$SEEN" | sha256sum')["out"]

    with booted(unit, server, agent(), FREE, files=files) as d:
        assert sees("the-first-token|here|a-credential")
        (d.folder / "etc/key").write_text(credential)
        (d.config / "environment").write_text("API_TOKEN='the second token'\n")
        eventually(lambda: d.get("/v1/status")["config"]["generation"] > 1)
        assert sees(f"the second token|unset|{credential}")
        assert not (d.folder / "var/lib/epicd/epicd.environment").exists()


def test_commands_scripts_git_servers_and_the_browser_work_under_the_unit(unit):
    serve = (
        "import sys; sys.path.append('/opt/source/tests/support'); import wire_server as w; sys.argv[1:] = ['/tmp/s']; "
        """open('/tmp/s', 'w').write('{"tools": [{"name": "do", "inputSchema": {"type": "object"}}]}'); w.main()"""
    )
    server = {
        "kind": "Server",
        "name": "s",
        "command": ["python", "-Sc", serve],
        "sandbox": {"read_only": "/opt/source/tests"},
    }
    plain = {"kind": "Server", "name": "plain", "command": ["python", "-S", "/opt/source/tests/tools/prying_server.py"]}
    work = builtin("w", "shell", "git", sandbox={"processes": 16})
    needs.program("chromium")
    # The unit has a network of its own here, so the page is the daemon's own.
    page = "http://127.0.0.1:9464/metrics"
    web = builtin("web", "web", timeout="2m", web={"endpoints": page}), runtime(metrics={"listen": "127.0.0.1:9464"})
    with booted(unit, work, server, plain, *web, agent(), FREE) as d:
        command = "git init -q && pwd && ls /var/lib/epicd; ls /etc/epicd /run/epicd"
        seen = given(d, "w.execute_command", command=command)
        assert seen["stdout"] == "/var/lib/epicd/workspaces/default\nworkspaces\n"
        assert seen["stderr"].count("No such file") == 2
        made = given(d, "w.run_script", code="import idna; open('note.txt', 'w').write(idna.__name__)")
        assert [(one["name"], one["size"]) for one in made["files"]] == [("note.txt", 4)]
        assert given(d, "w.git_commit", message="Add a note")["files"] == ["note.txt"]
        assert given(d, "s.do", do="self")["cwd"] == "/var/lib/epicd/workspaces/default"
        pry = "mkdir ~/.npm && ls -A /var/lib/epicd; cat /proc/*/root/var/lib/epicd/seal.key; unshare -Urm true"
        seen = given(d, "plain.do", command=pry)
        assert (seen["out"], "cannot change root filesystem propagation" in seen["err"]) == (".npm\nworkspaces\n", True)
        (d.config / "environment").write_text("A=b")
        assert "Permission denied" in given(d, "plain.do", command="cat /etc/epicd/environment")["err"]
        assert "epicd_" in given(d, "web.browser_navigate", url=page)["text"]
        forks = "for _ in {1..40}; do sleep 20 & done; wait"
        assert "sandbox.processes" in refusal(d, "w.execute_command", command=forks)
