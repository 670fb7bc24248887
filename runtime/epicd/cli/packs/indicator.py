"""Fills in the indicator pack for the adapters that a configuration uses."""

import json
import re
from collections.abc import Mapping
from string import Template

from epicd.config.documents.server import Server
from epicd.domain.errors import InvalidError

_HASHES = "md5 sha1 sha256"
# For each adapter: an operation, its parameter, and the kinds of indicator that the parameter takes.
LOOKUPS = {
    "anomali-threatstream": [
        ("get_ip_reputation", "ip", "ipv4"),
        ("get_domain_reputation", "domain", "domain"),
        ("get_hash_reputation", "hash", _HASHES),
    ],
    "cisco-secure-endpoint": [
        ("search_indicator_activity", "indicator", "ipv4 domain url"),
        ("search_file_activity", "hash", "sha256"),
    ],
    "crowdstrike-falcon": [("search_indicators", "value", "ipv4 ipv6 domain md5 sha256")],
    "cybereason": [
        ("search_connections", "ip", "ipv4"),
        ("search_domains", "domain", "domain"),
        ("search_files", "hash", "md5 sha1"),
    ],
    "mandiant": [
        ("get_indicator_reputation", "ip", "ipv4"),
        ("get_indicator_reputation", "domain", "domain"),
        ("get_indicator_reputation", "url", "url"),
        ("get_indicator_reputation", "hash", _HASHES),
    ],
    "mimecast": [("search_file_hash", "hash", "sha256")],
    "recorded-future": [
        ("get_ip_reputation", "ip", "ipv4"),
        ("get_domain_reputation", "domain", "domain"),
        ("get_url_reputation", "url", "url"),
        ("get_hash_reputation", "hash", _HASHES),
    ],
    "threatconnect": [
        ("search_indicators", "ip", "ipv4"),
        ("search_indicators", "domain", "domain"),
        ("search_indicators", "url", "url"),
        ("search_indicators", "hash", _HASHES),
    ],
    "zscaler-zia": [("get_url_category", "domain", "domain url"), ("get_sandbox_report", "hash", "md5")],
}
_EXAMPLES = {
    "ipv4": "203.0.113.45",
    "ipv6": "2001:db8::45",
    "domain": "example.com",
    "url": "https://example.com/login",
    "md5": "ab" * 16,
    "sha1": "ab" * 20,
    "sha256": "ab" * 32,
}


def fill(files: Mapping[str, str], servers: Mapping[str, Server]) -> dict[str, str]:
    tools: dict[str, None] = {}
    steps: list[str] = []
    expected: dict[str, list[str]] = {}
    for server in servers.values():
        for operation, parameter, kinds in LOOKUPS.get(server.adapter or "", ()):
            tools[tool := f"{server.name}.{operation}"] = None
            steps += [
                f"      - id: {re.sub('[^A-Za-z0-9]', '_', server.name)}_{parameter}",
                f"        when: steps.kind in {json.dumps(kinds.split())}",
                f"        call: {tool}",
                f'        with: {{{parameter}: "{{{{ steps.value }}}}"}}',
                "        optional: true",
            ]
            for kind in kinds.split():
                call = f'      - {{tool: {tool}, arguments: {{{parameter}: "{_EXAMPLES[kind]}"}}, tier: auto}}'
                expected.setdefault(kind, []).append(call)
    if not tools:
        raise InvalidError(f"no Server has an adapter that looks indicators up; add one for {', '.join(LOOKUPS)}")
    cases = [
        f'  - name: {kind}\n    input: "{_EXAMPLES[kind]}"\n    ordered: false\n    expect:\n' + "\n".join(calls)
        for kind, calls in expected.items()
    ]
    values = {"tools": f"[{', '.join(tools)}]", "steps": "\n".join(steps), "cases": "\n".join(cases)}
    return {name: Template(text).safe_substitute(values) for name, text in files.items()}
