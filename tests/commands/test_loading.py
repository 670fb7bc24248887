"""Mistakes in a command's definition, the formats, and the argv that an approver reads."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.commands.documents import command, script, server
from tests.support.documents import loaded

from epicd.config.commands.argv import build_argv, quote_argv
from epicd.config.documents.commands import Command
from epicd.config.faults import ConfigError
from epicd.domain.errors import InvalidError
from epicd.domain.formats import FORMATS

X = {"x": {}}
VALUES = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")) | st.text("-'\\\n\x85\xad\u202e a")


@pytest.mark.parametrize(
    ("one", "settings", "message"),
    [
        (command("{{ args.x }}", parameters=X), {}, "cannot be a template"),
        (command("ls") | {"run": "ls -l"}, {}, "must be a list"),
        (command("ls", ["-l"]), {}, 'run[1] of Server "c" must be text'),
        (command("ls", {"when": "true", "ad": "-l"}), {}, 'did you mean "add"'),
        (
            command("ls", "{{ args.pth }}", parameters={"path": {}}),
            {},
            'there is no args.pth here; did you mean "path"',
        ),
        (command("ls", {"when": "args.y", "add": "-l"}), {}, "there is no args.y"),
        (command("ls", "{{ args.x"), {}, "never closed"),
        (command("ls", "{{ args['x'] }}", parameters=X), {}, "as args.NAME"),
        (command("ls", "{{ uuid() }}"), {}, "uuid() cannot go here"),
        (command("ls", parameters={"x": {"format": "ipv5"}}), {}, 'there is no format "ipv5"'),
        (command("ls", parameters={"x": {"format": "ip", "default": "a"}}), {}, "its default must be an IP address"),
        (command("ls", parameters={"x": {"pattern": "(?=a)"}}), {}, "not RE2"),
        (command("ls", max_output="1GiB"), {}, "max_output"),
        (script("echo {{ args.x }}", parameters=X), {}, "sh would run args.x as code"),
        (command("env", "/bin/bash", "-ec", "{{ args.x }}", parameters=X), {}, "bash would run args.x as code"),
        (command("nft", "{{ args.x }}", parameters=X), {"privileged": True}, "any text to a program that runs as root"),
        (command("./block"), {"privileged": True}, "its name or its full path"),
        (command("ls"), {"url": "http://127.0.0.1/"}, "url does not go with commands"),
        (command("ls"), {"read_only": "*"}, "read_only does not go with commands"),
    ],
)
def test_a_mistake_is_named(one, settings, message):
    with pytest.raises(ConfigError) as raised:
        loaded(json.dumps(server(commands={"do": one}, **settings)))
    assert [message in fault.message for fault in raised.value.faults] == [True], raised.value


def test_numbers_and_booleans_are_passed_as_typed():
    do = "{description: D., effect: read, run: [true, 1.10, {when: true, add: [007]}]}"
    text = f"kind: Server\nname: c\ncommands:\n  do: {do}"
    assert build_argv(loaded(text).servers["c"].commands["do"], {}) == ["true", "1.10", "007"]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        (
            "ip",
            ["192.0.2.1", "2001:DB8::1"],
            ["192.0.2.01", "192.0.2.1\n", "fe80::1%a }", "192.0.2.0/24", "12", "١.1.1.1"],
        ),
        ("ipv4", ["192.0.2.1"], ["::1", "192.0.2.256"]),
        ("ipv6", ["::ffff:192.0.2.1"], ["192.0.2.1", ":::"]),
        ("cidr", ["192.0.2.0/24", "2001:db8::/32"], ["192.0.2.1/24", "192.0.2.1", "192.0.2.0/255.255.255.0", "::/129"]),
        ("unit", ["ssh", "getty@tty1.service", r"dev-a\x2db.device"], ["ssh*", "/home", "a b", "", "a" * 256]),
        ("hostname", ["web-1.example.com"], ["-a", "a..b", "a b", "a" * 64]),
        ("email", ["a+b@example.com"], ["a", "a b@example.com"]),
        ("uuid", ["123e4567-e89b-12d3-a456-426614174000"], ["123e4567"]),
        ("date", ["2026-01-31"], ["2026-02-31"]),
        ("date-time", ["2026-01-31T09:00:00Z"], ["2026-01-31T25:00:00Z", "2026-01-31"]),
        ("uri", ["https://example.com/?a=b"], ["example.com", "https://a b"]),
    ],
)
def test_formats(name, good, bad):
    assert [one for one in good + bad if FORMATS[name].accepts(one)] == good


@given(VALUES)
def test_any_value_is_one_argument_and_never_an_option(value):
    one = Command.model_validate(command("ls", "{{ args.x }}", "--", "{{ args.x }}", parameters=X))
    if value.startswith("-"):
        with pytest.raises(InvalidError):
            build_argv(one, {"x": value})
    else:
        assert build_argv(one, {"x": value}) == ["ls", value, "--", value]


@given(st.lists(VALUES, min_size=1))
def test_the_preview_reads_back_as_the_same_argv_and_hides_nothing(argv):
    shown = quote_argv(argv)
    words = re.findall(r'"(?:[^"\\]|\\.)*"|[^" ]+', shown)
    assert [json.loads(word) if word[0] == '"' else word for word in words] == argv
    assert shown.isascii() and shown.isprintable()
