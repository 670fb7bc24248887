import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.knowledge.runbooks import SSH

from epicd.domain.errors import InvalidError
from epicd.knowledge.bases import prose
from epicd.knowledge.bases.chunks import Redaction, chunks_of
from epicd.policy.redaction import Redactor


def chunks(name, content, clean=lambda value: value):
    data = content if isinstance(content, bytes) else content.encode()
    return list(chunks_of(name, data, Redaction(clean, Redactor().without_personal)))


def outline(name, content):
    return [(chunk.section, chunk.plain) for chunk in chunks(name, content)]


def test_markdown_is_cut_at_headings_but_not_at_comments_in_code():
    found = chunks("ssh.md", SSH)
    assert [one.section for one in found] == ["SSH brute force > Detection", "SSH brute force > Containment"]
    assert "# for example" in found[1].text


def test_a_bom_crlf_and_capitals_change_nothing():
    assert chunks("ssh.MD", "\ufeff" + SSH.replace("\n", "\r\n")) == chunks("ssh.md", SSH)


def test_the_other_ways_to_write_a_heading():
    text = "---\nowner: soc\n---\nKeys\n====\nRotate.\n\nC# ##\n--\n\n## Hosts ##\nPatch.\n#标题\n正文\n# Empty"
    assert outline("a.md", text) == [
        ("", "owner: soc"),
        ("Keys", "Rotate."),
        ("Keys > C# ##", ""),
        ("Keys > Hosts", "Patch."),
        ("标题", "正文"),
        ("Empty", ""),
    ]


@pytest.mark.parametrize(
    "block",
    [
        "---\ntitle: Disk full\ntags:\n- storage\n---",
        '\ufeff\r\n---\r\n# generated\r\ntitle: "Disk full"\r\n...\r',
        "---\ntitle: >-\n  Disk\n  full\nbroken: [\n---",
        "+++\ntitle = 'Disk full'\n[extra]\nweight = 2\n+++",
    ],
)
def test_front_matter_is_metadata_and_titles_a_page_that_has_no_title(block):
    found = chunks("a.md", f"{block}\n## Fix\nPrune.")
    assert [(one.kind, one.section) for one in found] == [("metadata", ""), ("prose", "Disk full > Fix")]
    assert chunks("a.md", f"{block}\n# DiskFull\n## Fix\nPrune.")[1].section == "DiskFull > Fix"


@pytest.mark.parametrize(
    "text", ["---\nRead this first.\n\nNote: it is old.\n\n---\nPrune.", "---\nowner: soc", "+++\nowner = 1\n---"]
)
def test_text_between_rules_and_an_unclosed_block_are_not_front_matter(text):
    assert {one.kind for one in chunks("a.md", text)} == {"prose"}


def test_html_keeps_what_a_reader_sees():
    page = """<title>Ops</title><style>p {}</style><nav><h2>Menu</h2></nav><h1>Ops</h1><h2>Re<b>boot</b></h2>
        <p>Tell <i>every</i>one
        first &amp; wait.<ul><li><p>Drain<li>Stop</ul><table><tr><td>db<td>5</table><script>alert(1)</script>"""
    assert outline("a.html", page) == [("Ops > Reboot", "Tell everyone first & wait.\n- Drain\n- Stop\n\ndb | 5")]


def test_each_json_record_is_a_chunk_named_by_its_id_or_its_place():
    value = {
        "title": "Assets",
        "hosts": [{"hostId": "a1", "os": "bsd"}, {"hostId": "b2"}],
        "sites": [{"x": 1}, {"x": 2}],
    }
    found = {one.section: one.text for one in chunks("a.json", json.dumps(value))}
    assert json.loads(found["a1"]) == {"hostId": "a1", "os": "bsd"}
    assert list(found) == ["a1", "b2", "sites[0]", "sites[1]", ""]
    assert [one.section for one in chunks("a.jsonl", '{"id": 1}\n\n{"id": 2}\n')] == ["1", "2"]


def test_a_personal_field_keeps_the_name_by_which_it_is_hidden():
    value = {"id": "ann", "address": {"city": "Leeds"}, "bio": "word " * 600}
    shown = Redactor().without_personal([one.text for one in chunks("a.json", json.dumps(value))])
    assert "Leeds" not in str(shown) and "word word" in str(shown)


def test_a_pdf_is_cited_by_page():
    from fpdf import FPDF

    pdf = FPDF()
    pdf.set_font("helvetica")
    for text in ("Call the bank.", "Wipe the laptop."):
        pdf.add_page()
        pdf.cell(text=text)
    assert outline("a.pdf", bytes(pdf.output())) == [("page 1", "Call the bank."), ("page 2", "Wipe the laptop.")]


def test_a_key_that_is_longer_than_a_chunk_is_taken_out_whole():
    key = "-----BEGIN PRIVATE KEY-----\n" + ("QUJD" * 16 + "\n") * 40 + "-----END PRIVATE KEY-----"
    assert "QUJD" not in str(chunks("a.md", f"# Keys\n\n{key}\n", Redactor().without_secrets))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.md", b"\x7fELF\x00\x01", "neither text"),
        ("a.txt", b"one\ncaf\xe9", "not valid text at line 2"),
        ("a.pdf", b"not one", "cannot be read as a PDF"),
        ("a.jsonl", b'{}\n\n{"a": }', "not JSON: Expecting value at line 3"),
        ("a.json", b"[" * 100 + b"]" * 100, "nested more than"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_with_its_cause(name, content, cause):
    with pytest.raises(InvalidError, match=cause):
        chunks(name, content)


@pytest.mark.parametrize("name", ["a.md", "a.txt", "a.html", "a.json", "a.jsonl", "a.pdf"])
def test_an_empty_file_has_no_chunks(name):
    assert chunks(name, "") == []


@given(st.text("ab .,\n。", max_size=200), st.integers(3, 50))
def test_a_cut_loses_nothing_and_keeps_to_its_size(text, size):
    parts = list(prose.cut(text, size))
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(len(part) <= size for part in parts)


@given(st.lists(st.sampled_from(["# ", "## ", "```", "---", "==", "\n", "\n\n", " ", "W"]), max_size=30))
def test_every_word_of_markdown_is_in_some_chunk(parts):
    text = "".join(f"w{at}x" if part == "W" else part for at, part in enumerate(parts))
    kept = "".join(one.text for one in chunks("a.md", text))
    assert all(f"w{at}x" in kept for at, part in enumerate(parts) if part == "W")


_VALUES = st.recursive(
    st.integers(100, 999) | st.just("long " * 300),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["id", "a", "b"]), inner),
    max_leaves=12,
)


@settings(max_examples=50)
@given(_VALUES)
def test_every_value_of_json_is_in_some_chunk_of_bounded_size(value):
    text, found = json.dumps(value), chunks("a.json", json.dumps(value))
    kept = " ".join(one.text for one in found)
    assert kept.count("long") == text.count("long")
    assert sorted(filter(str.isdecimal, kept)) == sorted(filter(str.isdecimal, text))
    assert all(len(one.text) < 3000 for one in found)
