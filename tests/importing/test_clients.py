import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.importing.strategies import damaged
from tests.support.daemon import epicctl
from tests.support.documents import loaded

from epicd.cli.importing import mcp_servers, reading, writing
from epicd.domain.errors import EpicdError

DESKTOP = Path(__file__).with_name("desktop.json")


def one(entry):
    found = mcp_servers.import_servers({"mcpServers": {"s": entry}})
    return {key: value for key, value in found.documents[0].items() if key not in ("kind", "name")}


def test_secrets_become_variables_and_the_rest_is_named(tmp_path):
    file = tmp_path / "claude.json"
    file.write_bytes(DESKTOP.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    done = epicctl("servers", "import", file)
    assert "s3cret" not in done.stdout + done.stderr
    for note in (
        "git hub is named git-hub",
        "git-hub: autoApprove is not carried over: a Policy",
        "old is left out, since its transport is ws",
        "off is left out, since it is disabled",
        "GIT_HUB_GITHUB_TOKEN: env.GITHUB_TOKEN of git-hub",
    ):
        assert note in done.stderr

    variables = json.loads(epicctl("servers", "import", file, "--json").stdout)["variables"]
    environment = {name: f"https://{name.lower()}" for name in variables}
    config = loaded(done.stdout, environment)
    assert (len(variables), set(environment.values()) <= config.secrets) == (7, True)
    git, siem, wiki = config.servers.values()
    assert git.command == (
        "npx",
        "-y",
        "server-github",
        "--api-key",
        "https://git_hub_api_key",
        "--db=https://git_hub_db_secret",
        "/srv/repo",
    )
    assert (git.env["REGION"], git.env["PORT"]) == ("eu-west-1", "8080")
    assert (siem.url, siem.auth.headers) == ("https://siem.example/mcp", {"Authorization": "Bearer https://siem_token"})
    assert (wiki.url, list(wiki.auth.headers)) == ("https://wiki_url_secret", ["X-Team"])


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"command": "uvx 'my server' -v"}, {"command": ["uvx", "my server", "-v"]}),
        ({"type": "sse", "url": "https://a.example/sse"}, {"url": "https://a.example/sse"}),
        ({"command": " /opt/my server "}, {"command": ["/opt/my server"]}),
        ({"command": "cmd", "args": ["/c", "npx", 5]}, {"command": ["npx", "5"]}),
        (
            {"command": "x", "args": ["${userHome}/a", "${env:B}", "${C:-d}"]},
            {"command": ["x", "${HOME}/a", "${B}", "${C:-d}"]},
        ),
        ({"command": "x", "env": {"TOKEN": "${input:my-token}"}}, {"command": ["x"], "env": {"TOKEN": "${MY_TOKEN}"}}),
        ({"command": "x", "env": {"TOKEN": "${T:-abc}"}}, {"command": ["x"], "env": {"TOKEN": "${S_TOKEN}"}}),
        (
            {"command": "x", "env": {"KEY_FILE": "/k", "AUTH": True}},
            {"command": ["x"], "env": {"KEY_FILE": "/k", "AUTH": "true"}},
        ),
        ({"command": "x", "args": ["-e", "PGPASSWORD=ab"]}, {"command": ["x", "-e", "PGPASSWORD=${S_PGPASSWORD}"]}),
        ({"command": "x", "args": ["--header", "X-Org: ab"]}, {"command": ["x", "--header", "${S_HEADER_SECRET}"]}),
        ({"command": "x", "args": ["-H", "Authorization: ab"]}, {"command": ["x", "-H", "${S_ARGUMENT_SECRET}"]}),
        (
            {"command": "x", "args": ["--header", "Authorization:${A}"], "env": {"A": "Bearer b"}},
            {"command": ["x", "--header", "Authorization:$${A}"], "env": {"A": "${S_A_SECRET}"}},
        ),
        ({"url": "https://a.example/s/Zm9vYmFyYmF6MTIzNDU2/mcp"}, {"url": "${S_URL_SECRET}"}),
        ({"httpUrl": "https://a.example", "oauth": {}}, {"url": "https://a.example", "auth": {"type": "oauth"}}),
        (
            {"url": "https://a.example", "headers": {"authorization": "bearer ${T}", "Accept": "*/*"}},
            {"url": "https://a.example", "auth": {"type": "bearer", "token": "${T}"}},
        ),
    ],
    ids=range(15),
)
def test_entries(entry, expected):
    assert one(entry) == expected


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"url": "wss://a.example"}, "does not begin with http"),
        ({"url": "https://me:s3cret@a.example"}, "holds a login"),
        ({"url": "https://a.example:s3cret"}, "its url is not one"),
        ({"url": "https://a.example", "headers": {"A": "s3cret", "X-Readonly": "true"}}, "it has A, X-Readonly"),
        ({"url": "https://a.example", "command": "x"}, "either a command or a url"),
        ("s3cret", "either a command or a url"),
        ({"command": "x", "args": "s3cret"}, "args must hold only text"),
        ({"command": "x 's3cret"}, "quote that is not closed"),
        ({"command": "x", "env": ["A=s3cret"]}, "env is not an object"),
    ],
    ids=range(9),
)
def test_an_entry_that_cannot_be_a_server_is_named_without_its_values(entry, reason):
    with pytest.raises(EpicdError, match=f"s is left out, since .*{reason}") as refusal:
        one(entry)
    assert "s3cret" not in str(refusal.value)


def test_an_editors_file_with_comments_and_names_that_clash():
    text = b"""// mine
    {"mcp": {"servers": {"a.b": {"url": "https://a.example//mcp"}, /* , */ "a b": {"command": "x",},}},
     "projects": {"/p": {"mcpServers": {"c": {}}}}}"""
    found = mcp_servers.import_servers(reading.parse("", text))
    assert [(one["name"], one.get("url")) for one in found.documents] == [
        ("a-b", "https://a.example//mcp"),
        ("a-b_2", None),
    ]
    assert "c is left out, since it is only for the project /p" in found.notes


TRACKER = {"url": "https://a.example"}


@pytest.mark.parametrize(
    ("root", "names"),
    [
        ({"tracker": TRACKER, "files": {"command": "x"}}, ["tracker", "files"]),
        ({"$schema": "x", "inputs": [], "tracker": TRACKER, "typo": {"ulr": "x"}}, ["tracker"]),
        ({"servers": TRACKER, "mcp": TRACKER, "url": TRACKER}, ["servers", "mcp", "url"]),
        ({"mcpServers": {"tracker": TRACKER}, "proxy": TRACKER}, ["tracker"]),
        ({"mcpServers": [TRACKER | {"name": "tracker"}]}, ["tracker"]),
        ({"mcp": {"tracker": TRACKER | {"type": "remote"}}}, ["tracker"]),
        ({"context_servers": {"tracker": TRACKER}, "theme": {}}, ["tracker"]),
        (TRACKER | {"name": "tracker"}, ["tracker"]),
        ({"command": "x", "env": {"url": "y"}}, ["server"]),
    ],
    ids=range(9),
)
def test_the_shapes_that_files_have(root, names):
    found = mcp_servers.import_servers(root)
    assert [one["name"] for one in found.documents] == names
    assert found.notes == ["typo is left out, since it needs either a command or a url"] * ("typo" in root)


def test_a_file_with_no_servers_fails_and_writes_nothing(tmp_path):
    done = epicctl("servers", "import", "-", "-o", tmp_path / "out.yaml", input="{}")
    assert (done.returncode, "cannot import any server" in done.stderr, list(tmp_path.iterdir())) == (1, True, [])


@given(st.data())
def test_a_damaged_file_is_refused_or_gives_servers_that_load_and_no_secret(data):
    try:
        found = mcp_servers.import_servers(damaged(reading.read_mapping(DESKTOP), data))
    except EpicdError as error:
        assert "s3cret" not in str(error)
    else:
        text = writing.as_yaml(found.documents)
        # The first is known only by the flag before it, which the damage may have hit.
        assert "s3cret" not in (text + str(found.notes)).replace("s3cret-one", "")
        assert len(loaded(text, dict.fromkeys(found.variables.wanted, "https://a")).servers) == len(found.documents)
