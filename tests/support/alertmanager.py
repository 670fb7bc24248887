"""A real Alertmanager on loopback."""

import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import yaml
from tests.support import needs
from tests.support.daemon import eventually
from tests.support.web import free_port


@contextmanager
def alertmanager(folder, settings):
    """Gives its `address`, `post(*alerts)` and `log()`."""
    program, address = needs.program("prometheus-alertmanager"), f"127.0.0.1:{free_port()}"
    file, log = folder / "alertmanager.yml", folder / "alertmanager.log"
    file.write_text(yaml.safe_dump(settings))
    options = [f"--config.file={file}", f"--storage.path={folder}", f"--web.listen-address={address}"]

    def post(*alerts):
        httpx.post(f"http://{address}/api/v2/alerts", json=alerts, trust_env=False).raise_for_status()

    with (
        log.open("w") as output,
        subprocess.Popen([program, *options, "--cluster.listen-address="], stderr=output) as process,
    ):
        try:
            eventually(lambda: "Listening on" in log.read_text())
            yield SimpleNamespace(address=address, post=post, log=log.read_text)
        finally:
            process.kill()
