"""Converts a specification's base URLs into an adapter's hosts."""

import re
from typing import Any

from epicd.cli.importing.arguments import unique_name
from epicd.cli.importing.reading import as_dict, as_list, prose, text_of
from epicd.cli.importing.spec import Spec, SpecRoute, UnsupportedError
from epicd.config.documents.adapter_steps import MAIN_HOST
from epicd.domain.endpoints import Endpoint, allowed

_MAX_HOSTS = 10
_PLACEHOLDER = re.compile(r"[^.]*|[\d.]*|(.*\.)?example\.(com|org|net)")  # credentials must not go there by default


class SpecHosts:
    def __init__(self, spec: Spec) -> None:
        urls = _swagger_urls(spec) if spec.is_swagger else _urls(spec.root.get("servers"))
        # Some specifications give servers only on each operation.
        self._main = urls or next((own for route in spec.routes() if (own := _own_urls(route))), [""])
        self._names: dict[str, str] = {}
        self.declared = {MAIN_HOST: _host("The base URL of the API", self._main, default=True)}

    def of(self, route: SpecRoute) -> str:
        """An operation's own host gets no default URL, so that credentials are not sent to another region."""
        own = _own_urls(route)
        if not own or set(own) & set(self._main):
            return MAIN_HOST
        return self._add("other", own[0], _host("The base URL of some operations", own, default=False))

    def of_tokens(self, url: str) -> tuple[str, str]:
        """The host and the path of a token endpoint. Raises UnsupportedError."""
        base = self._main[0]
        url = re.sub(r"^https?://\{\w+\}(?=/)", "", url)  # a placeholder for the API's own host
        if url.startswith("/") and not url.startswith("//"):
            url = re.sub(r"^(https?://[^/]+)?.*", r"\1", base, count=1) + url
        if url.startswith(f"{base}/"):
            host, path = MAIN_HOST, url.removeprefix(base)
        elif found := re.fullmatch(r"(https?://[^/]+|)(/.*)", url):
            host, path = "", found[2]
        else:
            raise UnsupportedError("its token URL is malformed")
        if not re.fullmatch(r"[\w/.~%-]+", path, re.ASCII):
            raise UnsupportedError("its token URL is not a plain one")
        origin = url.removesuffix(path)
        host = host or self._add("login", origin, _host("The origin that gives out tokens", [origin], default=True))
        return host, path

    def _add(self, name: str, url: str, host: dict[str, str]) -> str:
        if (key := f"{name} {url}") not in self._names:
            if len(self.declared) == _MAX_HOSTS:
                raise UnsupportedError(f"an adapter has at most {_MAX_HOSTS} hosts")
            self._names[key] = unique_name(name, self.declared)
            self.declared[self._names[key]] = host
        return self._names[key]


def _host(what: str, urls: list[str], *, default: bool) -> dict[str, str]:
    given = prose(" or ".join(dict.fromkeys(filter(None, urls))), 400)
    host = {"description": f"{what}. The specification says {given}" if given else f"{what}."}
    is_whole = re.fullmatch(r"[\w:/.~%\[\]-]+", urls[0], re.ASCII) and allowed(urls[0], urls[:1])
    is_real = is_whole and not _PLACEHOLDER.fullmatch(Endpoint.parse(urls[0]).host)
    return host | ({"default": urls[0]} if default and is_real else {})


def _own_urls(route: SpecRoute) -> list[str]:
    return _urls(route.fields.get("servers") or route.shared.get("servers"))


def _urls(servers: Any) -> list[str]:
    return [_expand_url(as_dict(server)).rstrip("/") for server in as_list(servers)]


def _expand_url(server: dict[str, Any]) -> str:
    variables = as_dict(server.get("variables"))
    return re.sub(
        r"\{([^{}]*)\}",
        lambda found: prose(as_dict(variables.get(found[1])).get("default"), 200) or found[0],
        prose(server.get("url"), 400),
    )


def _swagger_urls(spec: Spec) -> list[str]:
    host, schemes = text_of(spec.root.get("host")), as_list(spec.root.get("schemes"))
    scheme = "http" if "http" in schemes and "https" not in schemes else "https"
    return [(f"{scheme}://{host}" if host else "") + text_of(spec.root.get("basePath")).rstrip("/")]
