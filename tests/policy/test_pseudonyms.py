import random
import string
import time
from itertools import pairwise

import pytest
from bench.pseudonyms import DEVELOPMENT, HELD_OUT, measure
from hypothesis import given
from hypothesis import strategies as st

from epicd.policy.identifiers import unsupported_identifiers
from epicd.policy.pseudonyms import Pseudonymizer, StreamRestorer


def veiled(value):
    pseudonyms = Pseudonymizer(["firewall"], {"CASE": r"CASE-\d+"})
    pseudonyms.learn(value)
    return pseudonyms.hide(value), pseudonyms.key


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("10.0.0.1, 10.0.0.15/24 and 10.0.0.1:22", "IP_001, IP_002/24 and IP_001:22"),
        ("[fe80::1] at 12:30:45 or 192.0.2[.]7", "[IP_001] at 12:30:45 or IP_002"),
        (
            "Mar  2 03:00:01 bastion sshd[1]: Failed password for root",
            "Mar  2 03:00:01 HOST_001 sshd[1]: Failed password for USER_001",
        ),
        ("CORP\\ann, who is Ann, is ann@example.com", "USER_001, who is USER_002, is EMAIL_001"),
        ("https://db.corp.example/x is db", "https://HOST_001/x is HOST_002"),
        (r"C:\Users\mmuster on \\apollo\share", r"C:\Users\USER_001 on \\HOST_001\share"),
        ("0011.2233.4455 10%2E1%2E2%2E3 张三@corp.example", "MAC_001 IP_001 EMAIL_001"),
        ('user;Host;n\r\nannlee;"orion";3\r\n', 'user;Host;n\r\nUSER_001;"HOST_001";3\r\n'),
        ("o'brien@corp.example and 'ann@corp.example'", "EMAIL_001 and 'EMAIL_002'"),
        ("isolate WEB-01 and db7", "isolate HOST_001 and HOST_002"),
        ("用户alice和主机orion，alice很可疑", "NAME_001USER_001NAME_002HOST_001，USER_001NAME_003"),
        ({"owner": "张伟", "note": "请联系张伟处理"}, {"owner": "USER_001", "note": "NAME_001USER_001NAME_002"}),
        (
            {"192.0.2.1": {"src_user": "eve"}, "path": "C:\\eve\\x"},
            {"IP_001": {"src_user": "USER_001"}, "path": "C:\\USER_001\\x"},
        ),
        ('{"user": "nick", "log": "a\\nnick"}', '{"user": "USER_001", "log": "a\\nUSER_001"}'),
        ("the Firewall has CASE-12", "the SYSTEM_001 has CASE_001"),
        ("ask ann, mark, Okafor, j.page or will", "ask NAME_001, NAME_002, NAME_003, HOST_001 or NAME_004"),
        ("sent to Will Page and Priya Bridge", "sent to NAME_001 and NAME_002"),
        ("sudo:  backup : ran as user deploy", "sudo:  USER_001 : ran as user USER_002"),
        ({"created_by": "falcon", "lastName": "Low"}, {"created_by": "USER_001", "lastName": "USER_002"}),
        ("addr:2001:db8::7 inet6:fe80::1 ip=2001%3Adb8%3A%3A7", "addr:IP_001 inet6:IP_002 ip=IP_003"),
        ("src:2001:41:1:2:3:4:5:6:443 at 10.0.0.1.443", "src:IP_001:443 at IP_002.443"),
        ("4111 1111 1111 1111, 3782-822463-10005", "CARD_001, CARD_002"),
        ("5500.0055.5555.5559 or 5500 00555555 5559", "CARD_001 or CARD_002"),
        ("+44 20 7946 0958, (415) 555-0132, 078 05 1120", "NUMBER_001, NUMBER_002, NUMBER_003"),
        ({"paid": 4111111111111111, "ref": 20481234}, {"paid": "CARD_001", "ref": "NUMBER_001"}),
        ("citadel is down, says the walrus account", "NAME_001 is down, says the NAME_002 account"),
        ("deleted by backup at 10:00", "deleted by NAME_001 at 10:00"),
        ({"who": "deploy", "type": "backup", "agent": 2}, {"who": "NAME_001", "type": "backup", "agent": 2}),
        ("cmd=" + b"ann.lee@corp.com".hex(), "cmd=NAME_001"),
        ({"user": "[personal]", "note": "personal"}, {"user": "[personal]", "note": "personal"}),
    ],
)
def test_identifiers_become_stable_placeholders(value, expected):
    assert veiled(value)[0] == expected


@pytest.mark.parametrize(
    "value",
    [
        "CVE-2024-3094 in auth.log over ssh2, sha256 " + "ab12" * 16,
        "the user is locked",
        "The backup job ran, backup failed, and a walrus was seen in a malicious payload.",
        "An account failed to log on. The user will see the next page in a day.",
        "2026-03-02T03:00:01.123+01:00, 02/Mar/2026:03:00:01 +0000, May  2, audit(1772420401.412:77)",
        "412 tries, 99.5%, 1,204,377 in 30s, bytes=48211904, TLSv1.3, T1059.001, 0xC000006D",
        "user=[secret]#2 host=REDACTED_0a1b2c3d [personal] [secret]",
        {"totalBytes": 48211904, "count": "7000000", "created_at": 1772420401, "sourceIPs": ["AccessDenied"]},
        {"user_agent": "curl", "host_count": "two"},
    ],
)
def test_what_an_analyst_needs_to_read_stays(value):
    assert veiled(value)[0] == value


def test_no_planted_name_leaves_any_log_format_and_the_words_do():
    counts, leaks, lost = measure(DEVELOPMENT | HELD_OUT, seed=1)
    assert (counts["lines"] > 1000, leaks, lost.total() < counts["words"] / 10) == (True, [], True)


@pytest.mark.parametrize("seed", range(3))
def test_an_unknown_token_leaves_in_no_surroundings(seed):
    rng, around = random.Random(seed), [*string.punctuation, " ", "\n", "\\n", "%20", "failed", "12:30", "7", "May 2"]
    for _ in range(500):
        name = "zq" + "".join(rng.choices(string.ascii_lowercase, k=5))
        text = "".join([*rng.choices(around, k=4), name, *rng.choices(around, k=4)])
        hidden, key = veiled(text)
        assert (name in hidden, key.restore(hidden)) == (False, text)


@pytest.mark.parametrize(
    "unit", ["a", "a-", "1 ", "1:", "%3A", "Ab ", "a.", "+1", "1234567 ", "user ", "_", "[secret]"]
)
def test_time_is_linear(unit):
    def seconds(size):
        start = time.process_time()
        veiled(unit * (size // len(unit)))
        return time.process_time() - start

    assert seconds(100_000) < 30 * seconds(10_000) + 0.1


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("Ask okafor about the alert", "Ask NAME_001 about the alert"),
        ("封禁用户alice和主机orion，alice很可疑", "封禁用户USER_001和主机HOST_001，USER_001很可疑"),
        ("Pourquoi zorvath et Sarah sont-ils bloqués ?", "Pourquoi NAME_001 et NAME_002 sont-ils bloqués ?"),
    ],
)
def test_a_request_stays_readable_in_any_language(request_, expected):
    pseudonyms = Pseudonymizer([])
    pseudonyms.learn_prose(request_)
    pseudonyms.learn("locked out: zorvath")
    assert pseudonyms.hide_prose(request_) == expected


def test_a_number_is_restored_as_the_schema_wants_it():
    _, key = veiled([20481234])
    schema = {"properties": {"a": {"items": {"anyOf": [{"type": "integer"}]}}, "b": {"type": "string"}}}
    assert key.restore_value({"a": ["NUMBER_001"], "b": "NUMBER_001"}, schema) == {"a": [20481234], "b": "20481234"}


IDENTIFIERS = ["203.0.113.9", "2001:db8::1", "ann@example.com", "db1.corp.example", "firewall", "CASE-7"]
NOISE = [
    "user ann",
    "IP_001",
    "IP\\_001",
    "HOST_",
    "CASE_0012",
    "12:30:45",
    "7",
    "x",
    "I",
    " ",
    ",",
    "\\n",
    ".",
    "用户",
]
PIECES = st.lists(st.sampled_from([*IDENTIFIERS, *NOISE]) | st.text(max_size=3), max_size=10)


@given(PIECES, st.sampled_from(["", " "]))
def test_restoring_undoes_pseudonymizing(pieces, between):
    hidden, key = veiled(between.join(pieces))
    assert key.restore(hidden) == between.join(pieces)
    assert not between or not any(identifier in hidden for identifier in IDENTIFIERS)


@given(PIECES, st.lists(st.integers(0, 100)))
def test_however_a_stream_is_cut_it_is_restored_the_same(pieces, cuts):
    hidden, key = veiled("".join(pieces))
    restoring, bounds = StreamRestorer(key), [0, *sorted(cuts), None]
    fed = [restoring.feed(hidden[start:end]) for start, end in pairwise(bounds)]
    assert "".join(fed) + restoring.finish() == "".join(pieces)


def test_an_identifier_is_supported_only_by_the_whole_of_itself():
    evidence = "10.0.0.15, 110.0.0.2, DB.Example.com and cve-2024-3094."
    assert unsupported_identifiers(
        "10.0.0.1, 10.0.0.2, 10.0.0.15, db.example.com, CVE-2024-3094, e.g. CVE-2024-309", evidence
    ) == [
        "10.0.0.1",
        "10.0.0.2",
        "CVE-2024-309",
    ]
