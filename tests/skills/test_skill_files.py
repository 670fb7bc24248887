"""Reading SKILL.md."""

import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.skills.writing import text
from tests.support.daemon import ROOT

from epicd.config.faults import ConfigError
from epicd.config.files import ConfigFiles, read_files
from epicd.config.skill_steps import steps_in
from epicd.config.snapshot import load

FILE = "skills.d/contain/SKILL.md"
SERVERS = b"{kind: Server, name: logs, command: [x]}\n---\n{kind: Server, name: firewall, command: [x]}"
PLAIN = text(
    "contain", "Contain an attacker.", "1. Look it up.\n2. Block it.", allowed_tools="logs.* firewall.block_ip"
)


def loaded(content):
    content = content if isinstance(content, bytes) else content.encode()
    return load(ConfigFiles(Path("/nowhere"), {"a.d/a.yaml": SERVERS, FILE: content}, ()), {})


def test_as_windows_saves_it():
    clean, saved = loaded(PLAIN), loaded("\ufeff\r\n" + PLAIN.replace("\n", " \r\n"))
    assert saved.skills == clean.skills and not saved.warnings
    assert clean.skills["contain"].skill.steps == ("Look it up.", "Block it.")


@pytest.mark.parametrize(
    ("written", "globs"),
    [
        ("logs.*, firewall.block_ip", ("logs.*", "firewall.block_ip")),
        ("[logs, block_ip]", ("logs.*", "*.block_ip")),
        ("mcp__logs__search mcp__firewall", ("logs.search", "firewall.*")),
        ("Bash(git add:*) Read", ("*.read_file",)),
        ("[]", ()),
    ],
)
def test_the_ways_to_name_tools(written, globs):
    assert loaded(text("contain", "d", allowed_tools=written)).skills["contain"].skill.tools == globs


def test_another_products_skill_loads_with_warnings():
    config = loaded(
        "---\nname: Contain It\ndescription: Use when: under attack\nargument-hint: [ip] [minutes]\nmodel: big\n"
        "allowed-tools: Bash(git:*)\ndisable-model-invocation: true\nmetadata: {version: 1.10, tags: [a]}\n---\n"
        "Run ${CLAUDE_SKILL_DIR}/x.sh"
    )
    found = config.skills["contain"]
    assert (found.skill.description, found.skill.tools, found.by_name_only) == ("Use when: under attack", (), True)
    assert found.metadata == {"version": "1.10", "tags": '["a"]'} and "${CLAUDE_SKILL_DIR}" in found.skill.body
    assert sorted(one.line for one in config.warnings) == [2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("# Only a title", 1, "between two lines"),
        ("", 1, "between two lines"),
        ("---\nname: contain\n", 1, "never ends"),
        ("---\nname: contain\ndescription:\n---", 3, 'needs a "description"'),
        ("---\nname: contain\ndescription: d\nalowed-tools: logs.*\n---", 4, 'did you mean "allowed-tools"'),
        ("---\nname: contain\ndescription: d\nallowed-tools:\n---", 4, "[] is none"),
        ("---\nname: contain\ndescription: d\nallowed-tools: *.x\n---", 4, "quote a value"),
        ("---\ndescription: d\nallowed-tools: a.b\nallowed_tools: '*'\n---", 4, "already set"),
        (PLAIN + "\0", 1, "NUL"),
        ("---\nname: caf\xe9".encode("latin-1"), 2, "UTF-8"),
        pytest.param(PLAIN + "x" * (256 << 10), 1, "256 KiB", id="large"),
    ],
)
def test_faults(content, line, words):
    with pytest.raises(ConfigError) as raised:
        loaded(content)
    assert str(raised.value).startswith(f"{FILE}:{line}: ") and words in str(raised.value)


def test_only_skill_files_are_read_from_inner_folders(tmp_path):
    for name in ("x.d/contain/skill.md", "x.d/contain/notes.yaml", "x.d/.old/SKILL.md", "y.d/contain/SKILL.md"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(PLAIN)
    with pytest.raises(ConfigError, match=r"^y.d/contain/SKILL.md:2: .* already in x.d/contain/skill.md; rename one$"):
        load(read_files(tmp_path), {})


@pytest.mark.parametrize(
    ("body", "steps", "loose"),
    [
        ("1. Why\n\n## Steps\n1) **Look** up\n   `it`.\n2) Block <ip>.", ("Look up `it`.", "Block <ip>."), False),
        ("## Step 1: Look\ntext\n## Step 2: Block", ("Look", "Block"), False),
        ("## Procedure\n- Look\n- Block", ("Look", "Block"), False),
        ("```\n1. Wipe\n```\n<!--\n1. Wipe\n-->\nLook. Then block.", ("Look.", "Then block."), True),
        ("An essay. " * 20, (), True),
    ],
)
def test_steps(body, steps, loose):
    assert steps_in(body) == (steps, loose)


@settings(max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(["---", "name: ", "description: ", "allowed-tools: ", "metadata: ", *"\n\n[](*a,:1."])))
def test_any_front_matter_gives_a_skill_or_a_fault(pieces):
    with suppress(ConfigError):
        assert loaded(f"---\ndescription: d\n{''.join(pieces)}\n---\n").skills


def test_the_example_in_the_docs_loads():
    example = re.search(r"```markdown\n(.*?)```", (ROOT / "docs/how-to/skills.md").read_text(), re.DOTALL)[1]
    assert len(loaded(example).skills["contain-attacker"].skill.steps) == 3
