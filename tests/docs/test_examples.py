"""Each example in the manual, against the code that would take it. test_walks.py follows the tutorials."""

import argparse
import importlib.util
import json
import re
import shlex
import tomllib

import httpx
import jsonschema
import pytest
import typer.main
import yaml
from starlette.routing import compile_path
from tests.docs.pages import PAGES, blocks, prose, quoted, read, rows
from tests.support.daemon import ROOT
from tests.support.documents import agent, loaded, runtime
from tests.support.web import free_port

from epicd.cli.eval_cases import read_cases
from epicd.cli.main import build_app
from epicd.daemon.api.routes import ROUTES
from epicd.daemon.main import parser
from epicd.jobs.contract import Contract

ADAPTER = {"kind": "Adapter", "name": "x", "operations": {"get": {"description": "Gets.", "effect": "read"}}}
REQUEST = {"steps": [{"request": "GET /"}]}
CREDENTIALS = {name: {"description": "One."} for name in "user key id secret client_id client_secret".split()}
CHECKED_ELSEWHERE = {
    "accent": "tools/test_documents_layout.py",
    "derived_from": "the form of each file in adapters/cases",
    "receivers": "Alertmanager's own",
}


def load(*documents):
    text = "\n---\n".join(map(json.dumps, documents))
    return loaded(text, dict.fromkeys(re.findall(r"\$\{(\w+)\}", text), "a-long-enough-value"))


def adapter(operation=REQUEST, **more):
    hosts = {name: {"description": "One."} for name in ("api", "login")}
    get = ADAPTER["operations"]["get"] | {"parameters": {"query": {"description": "One."}}} | operation
    return load(ADAPTER | {"hosts": hosts, "operations": {"get": get}} | more)


# An example that is no whole document is known by its first key.
PARTS = {
    "agent": Contract.model_validate,
    "evaluator": lambda part: Contract.model_validate({"agent": "a", "artifacts": {"attackers": None}} | part),
    "rate": lambda part: load({"kind": "Server", "name": "s", "command": ["s"]} | part),
    "hosts": lambda part: adapter(**part),
    "auth": lambda part: adapter(credentials=CREDENTIALS, **part),
    "steps": adapter,
    "errors": lambda part: adapter({"steps": [{"request": "GET /"} | part]}),
}


@pytest.mark.parametrize("block", blocks("yaml"), ids=lambda block: block.place)
def test_yaml_loads(block, tmp_path, editor):
    first, *others = yaml.safe_load_all(block.text)
    if isinstance(first, list):
        (tmp_path / "cases.yaml").write_text(block.text)
        assert len(read_cases(tmp_path / "cases.yaml", "a")) == len(first)
    elif (key := next(iter(first))) != "kind":
        assert key in CHECKED_ELSEWHERE or PARTS[key](first)
    else:
        for document in (first, *others):
            editor.validate(json.loads(json.dumps(document).replace('"true":', '"on":')))  # PyYAML reads YAML 1.1
        if not block.place.startswith("docs/how-to/plugins.md"):  # python/test_plugins.py installs what that one needs
            loaded(block.text, dict.fromkeys(re.findall(r"\$\{(\w+)\}", block.text), "a-long-enough-value"))


@pytest.fixture(scope="module")
def editor():
    return jsonschema.Draft202012Validator(json.loads(read("schemas/epicd.schema.json")))


def test_each_python_example_has_a_test_that_runs_it():
    """Those are python/test_manual.py and python/test_plugins.py."""
    assert [one.place.partition(":")[0] for one in blocks("python")] == [
        "docs/how-to/plugins.md",
        *4 * ["docs/reference/python.md"],
    ]


def disarmed(command):
    """The real parser, with nothing behind it."""
    command.callback = None
    for option in command.params:
        option.callback = None if option.is_eager else option.callback
    for child in getattr(command, "commands", {}).values():
        disarmed(child)
    return command


EPICCTL = disarmed(typer.main.get_command(build_app()))


def complaint(words, *, whole=True):
    """A sentence may name a command and leave out what it needs. A line to be typed may not."""
    program, *arguments = words
    try:
        if program == "epicd":
            parser().parse_args(arguments)
        else:
            EPICCTL.main(arguments, "epicctl", standalone_mode=False)
    except SystemExit as error:
        return error.code or None
    except typer.TyperException as error:
        lacks = type(error).__name__ in ("MissingParameter", "NoArgsIsHelpError") or "requires an arg" in str(error)
        return None if lacks and not whole else f"{type(error).__name__}: {error}"
    return None


def commands(script, *programs):
    """The words of each use of those programs, in a pipe, after `--` or in `$(…)` too."""
    lexer = shlex.shlex(script.replace("\\\n", " ").replace("\n", "\n;"), posix=True, punctuation_chars=True)
    lexer.whitespace_split, found = True, [[]]
    for word in lexer:
        if word.strip("();<>|&") == "" or word == "--":
            found[-1][-1:] = [] if word[:1] == ">" and found[-1][-1:] == ["2"] else found[-1][-1:]
            found.append([])
        else:
            found[-1].append(word.replace("\n;", "\n"))
    return [words for words in found if words and words[0] in programs]


def scripts():
    for block in blocks("sh", "console"):
        typed = re.findall(r"^\$ (.*\n)", block.text, re.MULTILINE) if block.language == "console" else [block.text]
        yield block.place, "".join(typed)


def mentions():
    for page in PAGES:
        yield from ((page, one) for one in quoted(prose(page)) if re.match(r"epicctl |epicd --", one))
        for group in re.findall(r"^\| `(epicctl \w+) …`", read(page), re.MULTILINE):
            yield from ((page, f"{group} {one}") for row in rows(page, f"`{group} …`") for one in quoted(row[0]))
    for path in ROOT.glob("*.d/*.yaml"):
        yield from ((path.name, one) for one in re.findall(r"(?:`|#   )(epicctl [^`\n]*)", path.read_text()))


def test_a_wrong_command_line_is_found_out():
    script = """epicctl stauts; A=$(epicctl run --wat a) | epicctl approve > x
        claude mcp add -- epicctl status now # epicctl comment
        epicctl usage \\\n --by week
        epicd --conf1g x 2> log &"""
    assert [bool(complaint(words)) for words in commands(script, "epicctl", "epicd")] == 6 * [True]
    assert (complaint(["epicctl", "approve"], whole=False), bool(blocks("sh"))) == (None, True)


def test_each_command_line_parses():
    lines = [(place, words) for place, script in scripts() for words in commands(script, "epicctl", "epicd")]
    for block in blocks("json", "toml"):
        settings = tomllib.loads(block.text) if block.language == "toml" else json.loads(block.text)
        for arguments in re.findall(r'"command": "epicctl", "args": (\[.*?\])', json.dumps(settings)):
            lines.append((block.place, ["epicctl", *json.loads(arguments)]))
    assert [(place, words, said) for place, words in lines if (said := complaint(words))] == []
    assert [one.place for one in blocks("", "text", "bash") if re.search(r"(?m)^(\$ )?epicctl ", one.text)] == []


def test_each_command_and_option_that_a_sentence_names_is_there():
    def words(mention):
        return ["1" if word == "N" else word for word in shlex.split(re.sub(r"[\[\]…]", "", mention))]

    assert [(*one, said) for one in mentions() if (said := complaint(words(one[1]), whole=False))] == []
    known = read("docs/reference/epicctl.md") + "".join(path.read_text() for path in ROOT.glob("bench/*.py"))
    options = {(page, one.split()[0]) for page in PAGES for one in quoted(prose(page)) if re.match(r"--\w", one)}
    others = {("docs/how-to/importing.md", "--api-key")}
    assert {one for one in options if not re.search(rf"{one[1]}(?![\w-])", known)} == others


def test_each_make_target_and_benchmark_is_there():
    manual = "".join(map(read, PAGES))
    targets = re.findall(r"(?:^|`)make (\w+)", "".join(script for _, script in scripts()), re.MULTILINE)
    targets += re.findall(r"`make (\w+)", manual)
    assert set(targets) <= set(re.findall(r"^(\w+):", read("Makefile"), re.MULTILINE))
    modules = re.findall(r"python -m ((?:bench|tests)[\w.]*\w)", manual)
    assert [one for one in modules if not importlib.util.find_spec(one)] == []


def test_each_route_that_a_page_names_is_served():
    routes = [(method, compile_path(path)[0]) for method, path, *_ in ROUTES]
    named = re.findall(r"`(GET|POST|DELETE) (/(?:v1|a2a)/[^`?]*)", "".join(map(prose, PAGES)))
    assert [one for one in named if not any(one[0] == method and path.match(one[1]) for method, path in routes)] == []


def test_each_curl_example_is_answered(daemon):
    curl = argparse.ArgumentParser("curl")
    curl.add_argument("url", type=httpx.URL)
    curl.add_argument("-H", action="append", default=[])
    curl.add_argument("-d")
    curl.add_argument("--unix-socket")
    listen = f"127.0.0.1:{free_port()}"
    daemon.write(runtime(remote={"listen": listen}), agent("triage", a2a=True)).start()
    examples = [(script, words) for _, script in scripts() for words in commands(script, "curl")]
    assert examples
    with httpx.Client(base_url=f"http://{listen}", trust_env=False, timeout=60) as tcp:
        for script, words in examples:
            asked = curl.parse_args(words[1:])
            token = "".join(daemon.ctl(*one[1:]).stdout.strip() for one in commands(script, "epicctl"))
            reply = (daemon.http if asked.unix_socket else tcp).request(
                "POST" if asked.d else "GET",
                asked.url.raw_path.decode(),
                headers=[("Content-Type", "application/x-www-form-urlencoded")] * bool(asked.d)
                + [tuple(one.replace("$TOKEN", token).split(": ")) for one in asked.H],
                content=asked.d,
            )
            assert (reply.status_code, '"error":{' in reply.text) == (200, False), (words, reply.text)
