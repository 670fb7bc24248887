"""The kubernetes pack, with kubectl and a real API server on loopback. There is no kubelet, so no pod runs."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
from tests.packs.adding import add
from tests.support import needs
from tests.support.daemon import eventually
from tests.support.web import free_port

POD = {"containers": [{"name": "web", "image": "web"}]}
LABELS = {"app": "web"}
DEPLOYMENT = {"selector": {"matchLabels": LABELS}, "template": {"metadata": {"labels": LABELS}, "spec": POD}}


@contextmanager
def cluster(folder):
    programs = Path(needs.program("kube-apiserver")).resolve().parent
    etcd, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    (folder / "tokens").write_text("admin-token,admin,1\n")
    subprocess.run(["openssl", "genrsa", "-out", key := folder / "accounts.key"], check=True)
    store = {"data-dir": folder / "etcd", "listen-client-urls": etcd, "advertise-client-urls": etcd}
    api = {"etcd-servers": etcd, "cert-dir": folder, "secure-port": port, "token-auth-file": folder / "tokens"}
    api |= {"bind-address": "127.0.0.1", "advertise-address": "127.0.0.1", "endpoint-reconciler-type": "none"}
    api |= {"service-account-key-file": key, "service-account-signing-key-file": key, "service-account-issuer": "test"}
    api |= {"disable-admission-plugins": "ServiceAccount"}
    client = httpx.Client(
        base_url=f"https://127.0.0.1:{port}",
        headers={"Authorization": "Bearer admin-token"},
        verify=False,
        trust_env=False,
    )

    def start(name, options):
        words = [f"--{option}={value}" for option, value in options.items()]
        return subprocess.Popen([programs / name, *words], stderr=subprocess.DEVNULL, env={})

    def ready():
        try:
            return client.get("/api/v1/namespaces/default").is_success
        except httpx.TransportError:
            return False

    with client, start("etcd", store | {"listen-peer-urls": peer}) as one, start("kube-apiserver", api) as other:
        try:
            eventually(ready, 120)
            client.programs = programs
            yield client
        finally:
            other.kill(), one.kill()


def test_questions_are_answered_and_changes_wait_for_a_person(daemon, tmp_path):
    def call(tool, **arguments):
        run = daemon.call(f"kubectl.{tool}", arguments, "kubernetes")
        is_held = run["state"] == "waiting"
        (made,) = (daemon.decide(run) if is_held else run)["calls"]
        assert (made["state"], is_held) == ("succeeded", not tool.startswith(("list", "get", "read"))), made
        return made

    with cluster(tmp_path) as api:
        deployments = "/apis/apps/v1/namespaces/default/deployments"
        for path, spec in (("/api/v1/nodes", {}), ("/api/v1/namespaces/default/pods", POD), (deployments, DEPLOYMENT)):
            api.post(path, json={"metadata": {"name": "web"}, "spec": spec}).raise_for_status()
        kubeconfig = {
            "clusters": [{"name": "c", "cluster": {"server": str(api.base_url), "insecure-skip-tls-verify": True}}],
            "users": [{"name": "u", "user": {"token": "admin-token"}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "c",
        }
        (add(daemon, "kubernetes").config / "kubeconfig").write_text(json.dumps(kubeconfig))
        daemon.env["PATH"] = f"{api.programs}:{daemon.env['PATH']}"
        daemon.start()

        assert "Pending" in call("list_pods")["result"] and not call("list_pods", namespace="other")["result"]
        assert "0/1" in call("list_deployments")["result"] and "web" in call("get_pod_details", pod="web")["result"]
        call("list_warnings"), call("read_pod_logs", pod="web", previous=True)
        call("restart_deployment", deployment="web"), call("scale_deployment", deployment="web", replicas=0)
        changed = api.get(f"{deployments}/web").json()["spec"]
        assert (changed["replicas"], "restartedAt" in str(changed)) == (0, True)
        call("cordon_node", node="web")
        assert "SchedulingDisabled" in call("list_nodes")["result"]
        assert daemon.ctl("runs", "undo", daemon.get("/v1/undos")[0]["run"]).returncode == 0
        assert "SchedulingDisabled" not in call("list_nodes")["result"]
        assert daemon.call("kubectl.cordon_node", {"node": "--all"}, "kubernetes")["calls"][0]["state"] == "denied"
        assert not (daemon.config / ".kube").exists()
