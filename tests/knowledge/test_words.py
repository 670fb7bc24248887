import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epicd.knowledge.chinese import gloss
from epicd.knowledge.stemming import light_stem, stem
from epicd.knowledge.words import MAX_WORD, embeddable, identifiers, words

quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)
lower_words = st.lists(st.text("bcdfgjkqxz", min_size=3, max_size=8), min_size=1, max_size=5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Could you block the host?", ["block", "host"]),
        ("getHTTPResponse listIPs s3Bucket", ["get", "http", "response", "list", "ips", "s3", "bucket"]),
        ("Straße CAFÉ ＶＰＮ", ["strasse", "cafe", "vpn"]),
        ("Заблокируй адрес", ["заблокируи", "адрес"]),
        ("मौसम बताओ।", ["मौसम", "बताओ"]),
        ("鹦鹉学舌ws01", ["鹦鹉", "鹉学", "学舌", "ws01"]),
        ("防火墙", ["防火", "火墙", "firewall"]),
    ],
)
def test_words(text, expected):
    assert words(text) == expected


def test_identifiers_stay_whole_even_inside_chinese():
    text = "封禁203.0.113.5和2001:db8::1，see CVE-2021-44228, bo@example.com."
    assert identifiers(text) == ["203.0.113.5", "2001:db8::1", "cve-2021-44228", "bo@example.com"]


@pytest.mark.parametrize(
    "family", ["isolate isolated isolating isolation", "scan scans scanned scanner", "policy policies", "адрес адреса"]
)
def test_inflections_share_a_stem(family):
    assert len({stem(word) for word in family.split()}) == 1


@pytest.mark.parametrize(("one", "other"), [("block", "unblock"), ("user", "us"), ("ws-0101", "ws-0102")])
def test_different_words_keep_different_stems(one, other):
    assert stem(one) != stem(other)


@pytest.mark.parametrize(
    "family",
    ["create created creation", "vm vms", "cve cves", "index indices", "reply replies", "trigger triggers triggered"],
)
def test_inflections_share_a_light_stem(family):
    assert len({light_stem(word) for word in family.split()}) == 1


@pytest.mark.parametrize("pair", ["contain container", "scan scanner", "active activate", "secure security"])
def test_a_derived_word_shares_only_the_full_stem(pair):
    one, other = pair.split()
    assert stem(one) == stem(other)
    assert light_stem(one) != light_stem(other)


def test_the_longest_glossary_word_wins():
    assert gloss("帮我解除封禁") == "unblock"


def test_the_model_is_given_only_what_it_can_read():
    assert embeddable("重启nginx鹦鹉 สวัสดี") == "restart nginx"


@quick
@given(lower_words)
def test_every_naming_style_has_the_same_words(parts):
    styles = ["_".join(parts), "-".join(parts).upper(), ".".join(parts), "".join(map(str.title, parts))]
    assert [words(style) for style in styles] == [parts] * 4


@quick
@given(st.text(st.characters()), st.text(st.characters()))
def test_any_text_splits_and_a_space_keeps_its_sides_apart(left, right):
    found = words(f"{left} {right}")
    assert found == words(left) + words(right)
    assert all(0 < len(word) <= MAX_WORD and " " not in word and stem(word) for word in found)
