"""Writes an example Server document for an adapter, for an operator to fill in."""

from epicd.config.adapters.binding import credentials_for
from epicd.config.documents.adapter import Adapter, AdapterHost
from epicd.config.documents.adapter_steps import MAIN_HOST

_ANY_URL = "https://HOST"


def example(adapter: Adapter) -> str:
    prefix = adapter.name.upper().replace("-", "_")
    main = adapter.hosts.get(MAIN_HOST, AdapterHost(description="The base URL of the API."))
    needed = credentials_for(adapter, adapter.auth[0]) if adapter.auth else []
    sections = {
        "urls": [
            _line(name, host.default or _ANY_URL, host.description)
            for name, host in adapter.hosts.items()
            if name != MAIN_HOST
        ],
        "settings": [
            "# " * one.optional + _line(name, one.default or "VALUE", one.description)
            for name, one in adapter.settings.items()
        ],
        "credentials": [
            "# " * (name not in needed) + _line(name, f"${{{prefix}_{name.upper()}}}", one.description)
            for name, one in adapter.credentials.items()
        ],
    }
    lines = ["kind: Server", f"name: {adapter.name}", f"adapter: {adapter.name}"]
    lines.append(_line("url", main.default or _ANY_URL, main.description))
    for key, entries in sections.items():
        unused = all(entry.startswith("#") for entry in entries)
        lines += ["# " * unused + f"{key}:", *(f"  {entry}" for entry in entries)] if entries else []
    return "\n".join(lines)


def _line(key: str, value: str, description: str) -> str:
    return f'{key}: "{value}"  # {" ".join(description.split())}'
