"""Each reference has all that the code has, and nothing else."""

import json
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families
from tests.docs.pages import PAGES, prose, quoted, read, rows
from tests.support import generated
from tests.support.daemon import ROOT, Daemon
from tests.support.documents import agent, policy, runtime
from tests.support.scripted import order
from tests.support.vendors import OpenAI
from tests.support.web import free_port

from epicd.config.documents import KINDS
from epicd.config.documents.builtin import GROUPS
from epicd.daemon.api.operations import OPERATIONS
from epicd.daemon.api.routes import ROUTES


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    """With one of each thing that has series of its own, since a metric shows its labels only then."""
    with Daemon(tmp_path_factory.mktemp("references"), scripted=True) as d, OpenAI() as vendor:
        (d.config / "keys.md").write_text("We rotate keys every 90 days.\n")
        mail = {"host": "127.0.0.1", "from": "epicd@example.com", "recipients": ["*@example.com"]}
        d.write(
            runtime(notifications=[{"name": "n", "webhook": f"http://127.0.0.1:{free_port()}/"}]),
            *({"kind": "Server", "name": name, "builtin": [name]} for name in GROUPS if name != "mail"),
            {"kind": "Server", "name": "mail", "builtin": ["mail"], "mail": mail},
            {"kind": "Knowledge", "name": "books", "paths": ["keys.md"]},
            agent("priced", generator=vendor.generator(model="gpt-4.1")),
            agent("unpriced", generator=vendor.generator(model="home-made")),
            policy(tiers={"auto": ["list"]}),
        ).start()
        d.runs = [d.run(order("files.list_files"), agent=name) for name in ("priced", "unpriced")]
        yield d


def test_the_generated_files_are_up_to_date():
    stale = [name for name, text in generated.files().items() if read(name) != text]
    assert not stale, "run `make generate`"


def test_the_index_lists_each_page_and_each_link_leads_somewhere():
    for page in PAGES:
        for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            linked = (ROOT / page).parent / target if target else ROOT / page
            assert linked.exists(), (page, target)
            if heading:
                headings = re.findall(r"^#+ (.*)", prose(linked), re.MULTILINE)
                assert heading in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings], page
    listed = ["README.md", *re.findall(r"\]\((?!\.\./)([^)#]*)\)", read("docs/README.md"))]
    assert sorted(listed) == sorted(str(path.relative_to(ROOT / "docs")) for path in ROOT.glob("docs/**/*.md"))


def keys_in(schema, definitions, path="", within=()):
    if not isinstance(schema, dict) or schema.get("$ref") in within:
        return
    within = (*within, schema["$ref"]) if "$ref" in schema else within
    inner = [(path, definitions[schema["$ref"].rpartition("/")[2]])] if "$ref" in schema else []
    inner += [(path, one) for one in schema.get("anyOf", ())]
    inner += [(f"{path}[]", schema.get("items")), (f"{path}.NAME", schema.get("additionalProperties"))]
    for name, one in schema.get("properties", {}).items():
        yield f"{path}.{name}"[1:]
        inner.append((f"{path}.{name}", one))
    for place, one in inner:
        yield from keys_in(one, definitions, place, within)


def test_the_manual_and_the_editors_schema_have_the_same_kinds_and_keys():
    assert {kind for row in rows("docs/reference/configuration.md", "Kind") for kind in quoted(row[0])} == set(KINDS)
    definitions = json.loads(read("schemas/epicd.schema.json"))["$defs"]
    for kind in KINDS:
        section = read("docs/reference/documents.md").partition(f"\n## {kind}\n")[2].partition("\n## ")[0]
        listed = re.findall(r"^\| `(.*?)`", section, re.MULTILINE)
        assert set(keys_in(definitions[kind], definitions)) == {"kind", *listed}


def test_the_apis_page_has_each_route_with_what_it_takes():
    served = {f"{method} {path}": serve for method, path, _, serve in ROUTES}
    listed = rows("docs/reference/api.md", "Route")
    assert sorted(route for row in listed for route in quoted(row[0])) == sorted(served)
    for routes, takes, _ in listed:
        operations = [OPERATIONS[served[one]] for one in quoted(routes) if served[one] in OPERATIONS]
        models = [model for one in operations for model in (one.query, one.body) if model]
        fields = {field.alias or name for model in models for name, field in model.model_fields.items()}
        # Brackets hold values, and a header has a capital.
        said = {re.match(r"\w*", one)[0] for one in quoted(re.sub(r"\(.*?\)", "", takes)) if one[0].islower()}
        assert not operations or said == fields, routes


def test_the_apis_page_has_the_fields_of_a_run_and_of_a_call(d):
    run, call = re.search(
        r"A run is\s`\{(.*?)\}`,\sand each call is\s`\{(.*?)\}`", read("docs/reference/api.md")
    ).groups()
    assert set(run.split(", ")) == set(d.runs[0])
    assert set(call.split(", ")) == set(d.runs[0]["calls"][0])


def test_each_metric_is_listed_with_its_labels(d):
    text = d.http.get("/metrics").text
    names = re.findall(r"^# TYPE (\w+)", text, re.MULTILINE)
    served = {
        name: {label for sample in family.samples for label in sample.labels} - {"le"}
        for name, family in zip(names, text_string_to_metric_families(text), strict=True)
        if not name.startswith("epicd_process_")
    }
    listed = {
        name: set(quoted(row[1])) for row in rows("docs/how-to/monitoring.md", "Metric") for name in quoted(row[0])
    }
    served["epicd_model_latency_seconds"].add("operation")  # it takes the real model, as in cli/test_real_model.py
    assert listed == served


def test_each_built_in_tool_is_listed_in_its_group(d):
    groups = rows("docs/reference/builtin-tools.md", "Group")
    listed = {f"{quoted(group)[0]}.{tool}" for group, tools, _ in groups for tool in quoted(tools)}
    assert listed == {tool["name"] for tool in d.get("/v1/tools")}


def test_each_variable_of_ours_is_in_the_manual():
    source = "".join(path.read_text() for path in ROOT.glob("runtime/**/*.py"))
    manual = "".join(map(read, PAGES))
    assert [name for name in re.findall(r'"(EPICD_\w+)"', source) if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_each_file_that_a_page_about_the_code_names_exists(page):
    paths = re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", read(page))
    homes = [ROOT, ROOT / "runtime/epicd", ROOT / "tests"]
    assert paths and [path for path in paths if not any((home / path).exists() for home in homes)] == []
