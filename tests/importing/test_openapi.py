import copy
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.importing.strategies import TEXT, VALUES, damaged
from tests.support.daemon import epicctl
from tests.support.documents import loaded
from tests.support.web import Web

from epicd.cli.importing import reading, writing
from epicd.cli.importing.openapi import OperationFilter, import_spec
from epicd.config import yaml12
from epicd.domain.errors import EpicdError, TooLargeError
from epicd.domain.schemas import argument_fault

DESK, SCANNER = (Path(__file__).with_name(name) for name in ("desk.openapi.yaml", "scanner.swagger.json"))
SPECS = [reading.read_mapping(DESK), reading.read_mapping(SCANNER)]


def adapter_of(paths, **more):
    return import_spec({"openapi": "3.1.0", "paths": paths, **more}, OperationFilter())[0]


def body(schema):
    return {"requestBody": {"content": {"application/json": {"schema": schema}}}}


def test_what_is_not_carried_over_is_named_on_the_terminal_and_in_the_adapter():
    done = epicctl("adapters", "import", DESK, "--name", "desk")
    adapter = loaded(done.stdout).adapters["desk"]
    for note in (
        "Left out, since an adapter cannot send OPTIONS: OPTIONS /tickets/{id}",
        "Left out, since the body is multipart or binary: PUT /tickets/{id}/file",
        "Left out, since the reply is binary or a stream: GET /tickets/{id}/file",
        "Left out, since a $ref to another document is not followed: POST /tickets/{id}/file",
        "An argument is left out, since a parameter would change the method: GET /tickets (X-HTTP-Method-Override)",
        "A way to sign in is left out, since an adapter cannot use mutualtls: certificate",
        "Taken for a write, by its name: GET /tickets/{id}/purge",
    ):
        assert (note in done.stderr, note in adapter.omitted) == (True, True), note
    assert (adapter.description, adapter.hosts["api"].default) == (
        "Costs ${PRICE} and {{ settings.x }}.",
        "https://eu.desk.test/v2",
    )
    assert [name for name, one in adapter.operations.items() if one.effect == "read"] == [
        "list_tickets",
        "get_tickets_by_id",
        "get_export",
    ]
    assert [name for name, one in adapter.operations.items() if one.destructive] == [
        "delete_get_rid",
        "send_tickets_by_id_purge",
    ]


def test_filters_and_the_output_file(tmp_path):
    file = tmp_path / "a.d/desk.yaml"
    command = ("adapters", "import", DESK, "-o", file, "--json", "--tag", "tickets", "--tag", "Reports")
    assert json.loads(epicctl(*command, "--read-only").stdout)["operations"] == 3
    again = epicctl(*command)
    assert (again.returncode, "--force replaces" in again.stderr) == (1, True)
    assert epicctl(*command, "--force", "--path", "/reports", "--path", "/*/search").returncode == 0
    assert list(loaded(file.read_text()).adapters["help-desk"].operations) == ["post_search_tickets", "get_export"]


@pytest.mark.parametrize(
    ("content", "choice", "reason"),
    [
        (DESK.read_bytes(), OperationFilter(tags=["ticket"]), 'did you mean "Tickets"'),
        (DESK.read_bytes(), OperationFilter(paths=["/tick"]), 'no operation is under "/tick"'),
        (DESK.read_bytes(), OperationFilter(["Reports"], ["/rules"]), "no operation passes all the filters"),
        (b'{"swagger": "1.2"}', OperationFilter(), "says neither"),
        (b"openapi: 3.0.0\npaths: {/a: {trace: {}}}", OperationFilter(), "cannot send TRACE"),
        (b"<html>", OperationFilter(), "must hold one JSON object"),
        (b"", OperationFilter(), "must hold one JSON object"),
        (b'{\n/* a\nb */ "openapi" 3}', OperationFilter(), "spec:3: not valid JSON"),
        (b'{"a": 1, "a": 2}', OperationFilter(), '"a" is set twice'),
        (b'{"a": NaN}', OperationFilter(), "not finite"),
        (b'{"a": "\xe9"}', OperationFilter(), "save it as UTF-8"),
        (b'{"a":' + b"[" * 100_000, OperationFilter(), "nested more than"),
        (
            b"a: &0 [x]\n" + b"".join(b"k%d: &%d [%b]\n" % (n, n + 1, b"*%d," % n * 9) for n in range(9)),
            OperationFilter(),
            "expands",
        ),
    ],
    ids=range(13),
)
def test_refusals(content, choice, reason):
    with pytest.raises(EpicdError, match=reason):
        import_spec(reading.parse("spec", content), choice)


def test_limits(tmp_path):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(reading.MAX_BYTES + 1)
    with pytest.raises(TooLargeError, match="larger than 32 MiB"):
        reading.read_mapping(tmp_path / "big")
    with pytest.raises(TooLargeError, match="5,000 operations"):
        adapter_of({f"/{n}": {"get": {}} for n in range(5001)})
    wide = {"name": "a", "in": "query", "schema": {"enum": ["x" * 100_000]}}
    with pytest.raises(TooLargeError, match="4 MiB; choose less"):
        adapter_of({f"/{n}": {"get": {"parameters": [wide]}} for n in range(50)})
    many = [{"name": f"a{n}", "in": "query"} for n in range(201)]
    adapter = adapter_of({"/a": {"get": {"parameters": many}}, "/b": {"get": {}}})
    assert (list(adapter.operations), "would not load" in adapter.omitted[0]) == (["get_b"], True)


def test_references_that_multiply_are_cut_short_and_none_is_fetched():
    levels = {str(n): {"properties": {key: {"$ref": f"#/s/{n + 1}"} for key in "abcdefghi"}} for n in range(30)}
    with Web() as web:
        paths = {"/a": {"post": body({"$ref": "#/s/0"})}, "/b": {"$ref": web.url}, "/c": {"$ref": "#/paths/~1c"}}
        adapter = adapter_of(paths, s=levels)
        assert web.requests == []
    assert len(json.dumps(adapter.operations["post_a"].input_schema)) < 50_000
    assert [note.rpartition(": ")[2] for note in adapter.omitted[:3]] == ["/b", "/c", "POST /a"]


def test_no_credentials_go_by_default_to_a_placeholder_or_to_an_operations_own_host():
    own = {"get": {"servers": [{"url": "https://intake.vendor.test"}]}}
    schemes = {"securitySchemes": {"b": {"type": "http", "scheme": "Bearer"}}}
    adapter = adapter_of(
        {"/a": {"get": {}}, "/b": own}, servers=[{"url": "https://api.example.com"}], components=schemes
    )
    assert {name: host.default for name, host in adapter.hosts.items()} == {"api": None, "other": None}
    assert (adapter.operations["get_b"].steps[0].host, adapter.auth[0].hosts) == ("other", ("api", "other"))


def test_a_type_that_none_of_its_choices_has_gives_way_to_them():
    value = {"type": "object", "oneOf": [{"type": "string"}, {"type": "number"}]}
    schema = adapter_of({"/a": {"post": body({"properties": {"value": value}})}}).operations["post_a"].input_schema
    assert [argument_fault(schema, {"value": one}) is None for one in ("a", 1, {})] == [True, True, False]


def test_names_that_clash_are_told_apart():
    paths = {path: {"get": {"operationId": "取得"}} for path in ("/a-b", "/a_b", "/aB", "/" + "x" * 99)}
    assert list(adapter_of(paths).operations) == ["get_a_b", "get_a_b_2", "get_a_b_3", "get_" + "x" * 52]
    assert list(adapter_of({"/a": {"post": {"operationId": "créerRègle"}}}).operations) == ["post_creer_regle"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("file", [DESK, SCANNER], ids=["yaml", "json"])
def test_a_file_as_windows_saves_it(file, encoding):
    assert reading.parse("", file.read_text().replace("\n", "\r\n").encode(encoding)) == reading.read_mapping(file)


@given(VALUES)
def test_any_value_is_read_and_written_as_it_is(value):
    assert reading.parse("", json.dumps({"a": value}, indent=1).encode()) == {"a": value}
    assert yaml12.parse("", writing.as_yaml([{"a": value}]))[0].plain() == {"a": value}


@settings(max_examples=60)
@given(st.sampled_from(["get", "head", "post", "put", "patch", "delete"]), TEXT, TEXT)
def test_any_text_loads_and_a_name_never_belies_its_effect(method, name, text):
    parameter = {"name": f"p{text}", "in": "query", "description": f"a{text}a"}
    spec = {
        "openapi": "3.0.0",
        "paths": {
            f"/p{name}".replace("?", "").replace(".", ""): {method: {"operationId": name, "parameters": [parameter]}}
        },
    }
    ((name, operation),) = loaded(import_spec(spec, OperationFilter(), "x")[1]).adapters["x"].operations.items()
    assert (operation.effect == "read") == (name.split("_")[0] in ("get", "list", "search"))
    assert operation.effect == "write" or method in ("get", "head")
    described = [one.description for key, one in operation.parameters.items() if key.lower().startswith(("p", "query"))]
    assert " ".join(f"a{text}a".split()) in described or "{{" in text


@settings(max_examples=80)
@given(st.sampled_from(SPECS), st.data())
def test_a_damaged_specification_is_refused_or_gives_an_adapter_that_loads(spec, data):
    try:
        adapter, text = import_spec(damaged(copy.deepcopy(spec), data), OperationFilter(), "x")
    except EpicdError as error:
        assert "cannot import" in str(error)
    else:
        assert loaded(text).adapters["x"] == adapter


@pytest.mark.parametrize(
    ("path", "id_", "writes"),
    [
        ("/hosts/{name}/block", "blockHost", True),
        ("/scans/{id}/go", "launchScan", True),
        ("/tickets/{id}/purge", "getTicketPurge", True),
        ("/block-lists", "listBlockLists", False),
        ("/runs/{run}", "getRun", False),
    ],
)
def test_a_get_that_acts_is_a_write(tmp_path, path, id_, writes):
    spec = {"openapi": "3.0.0", "info": {"title": "t"}, "paths": {path: {"get": {"operationId": id_}}}}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    [operation] = loaded(epicctl("adapters", "import", tmp_path / "spec.json").stdout).adapters["t"].operations.values()
    assert (operation.effect == "write") == writes


@pytest.mark.parametrize(
    ("name", "header", "prefix"),
    [
        ("Authorization: Bearer", "Authorization", "Bearer "),
        ("Authorization Bearer", "Authorization", "Bearer "),
        ("Authorization: Bearer <token>", "Authorization", "Bearer "),
        ("Authorization: Bearer YOUR_KEY", "Authorization", "Bearer "),
        ("Authorization:SSWS {{key}}", "Authorization", "SSWS "),
        ("Authorization: Token token=", "Authorization", "Token token="),
        ("X-Key: YOUR_KEY", "X-Key", ""),
        ("X-Key:", "X-Key", ""),
        (" X-Key ", "X-Key", ""),
        ("API Key", None, None),
        ("Host: Bearer", None, None),
    ],
)
def test_a_key_that_is_named_after_its_header_line(name, header, prefix):
    schemes = {"securitySchemes": {"k": {"type": "apiKey", "in": "header", "name": name}}}
    auth = adapter_of({"/a": {"get": {}}}, components=schemes).auth
    assert [one.headers for one in auth] == ([{header: prefix + "{{ credentials.k }}"}] if header else [])


@pytest.mark.parametrize(
    ("fields", "content", "accept", "reply"),
    [
        (
            {"required": True, "schema": {"default": "application/vnd.a.v2"}},
            "application/json",
            "application/vnd.a.v2",
            None,
        ),
        ({"required": True, "example": "application/json; version=3"}, None, "application/json; version=3", None),
        ({"required": True, "schema": {"enum": ["text/csv"]}}, "application/json", "text/csv", "csv"),
        ({"schema": {"default": "application/a+json"}}, "application/json", "application/a+json", None),
        ({"schema": {"default": "*/*"}}, "application/xml", "application/xml", "xml"),
        ({"schema": {"default": "application/pdf"}}, "application/json", None, None),
        ({"required": True, "schema": {"default": "a/{{ now }}"}}, "application/json", None, None),
    ],
    ids=range(7),
)
def test_an_accept_parameter_is_sent_and_chooses_the_replys_format(fields, content, accept, reply):
    responses = {"200": {"content": {content: {}} if content else {}}}
    get = {"parameters": [{"name": "Accept", "in": "header", **fields}], "responses": responses}
    (step,) = adapter_of({"/a": {"get": get}}).operations["get_a"].steps
    assert (step.headers.get("Accept"), step.reply) == (accept, reply)


@pytest.mark.parametrize("fields", [{"type": "string"}, {"type": "array", "items": {"type": "string"}}])
@pytest.mark.parametrize(("place", "key"), [("query", "query"), ("formData", "form")])
def test_a_swagger_name_with_brackets_repeats(fields, place, key):
    paths = {"/a": {"post": {"parameters": [{"name": "ids[]", "in": place, **fields}]}}}
    operation = import_spec({"swagger": "2.0", "paths": paths}, OperationFilter())[0].operations["post_a"]
    assert (operation.parameters["ids"].type, getattr(operation.steps[0], key)) == (
        "array",
        {"ids[]": "{{ args.ids }}"},
    )
