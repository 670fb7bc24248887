"""A real OpenID Connect provider, and a person who logs in through it without a browser."""

import json
from contextlib import contextmanager
from pathlib import Path

import httpx
from tests.support import needs
from tests.support.daemon import eventually
from tests.support.programs import is_listening, running
from tests.support.web import free_port

SECRET = "a s3cret+with/odd:signs%"


class Provider:
    def __init__(self, folder, trust, port):
        self._folder, self._trust, self._people = folder, trust, {}
        self.issuer = f"https://127.0.0.1:{port}"
        self.settings = {"issuer": self.issuer, "client_id": "epicd", "client_secret": SECRET}
        self.settings["ca"] = str(folder / "cert.pem")

    def add(self, name, **claims):
        self._people[name] = {"email": f"{name}@example.com", "email_verified": True, "groups": ["secops"]} | claims
        (self._folder / "people.json").write_text(json.dumps(self._people))
        return name

    def visit(self, url, name):
        """The query with which the provider sends this person back."""
        with httpx.Client(verify=self._trust, trust_env=False) as browser:
            form = browser.get(url, follow_redirects=True)
            assert form.status_code == 200, form.text
            resumed = browser.get(form.url, params={"name": name}).next_request
            return dict(browser.send(resumed).next_request.url.params)


@contextmanager
def oidc_provider(folder, trust, redirect_uri):
    """`folder` holds the certificate that `trust` trusts."""
    port, script = free_port(), Path(__file__).with_name("provider.mjs")
    with running(needs.program("node"), script, needs.node_package("oidc-provider"), folder, str(port), redirect_uri):
        eventually(lambda: is_listening(port))
        yield Provider(folder, trust, port)
