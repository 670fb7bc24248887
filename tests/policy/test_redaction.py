import base64
import csv
import io
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from epicd.domain.text import WITHHELD, secret_marker
from epicd.policy import detectors
from epicd.policy.known_secrets import restore
from epicd.policy.redaction import Redactor

KNOWN = 's3"cr/et+välue'
redactor = Redactor([KNOWN], ["badge_number"])
# Put together here, so that no scanner takes this file for a leak.
GITHUB, AWS = "ghp" + "_" + "a1B2" * 9, "AKIA" + "ABCDEFGH12345678"
PEM = "-----BEGIN RSA PRIVATE" + " KEY-----\nMIIEabc\ndef\n-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"a {KNOWN} b", "a [secret] b"),
        (json.dumps([KNOWN]), '["[secret]"]'),
        (f"?k={quote(KNOWN, safe='')}&", "?k=[secret]&"),
        (base64.b64encode(KNOWN.encode()).decode().rstrip("="), "[secret]"),
        (f"found {GITHUB} and {AWS}.", f"found [secret] and {AWS}."),
        (f"key:\n{PEM}\nend", "key:\n[secret]\nend"),
        ("Authorization: Bearer abc.def", "Authorization: Bearer [secret]"),
        ("Authorization: Basic dXNlcjpwYXNz", "Authorization: Basic [secret]"),
        ("postgres://app:pw1@db/x", "postgres://app:[secret]@db/x"),
        ("DB_PASSWORD=hunter2 user=bob", "DB_PASSWORD=[secret] user=bob"),
        ('{"clientSecret": "a \\" b", "n": 1}', '{"clientSecret": "[secret]", "n": 1}'),
        ('{"password":\n {"value": "x"}}', '{"password": "[secret]"}'),
        ('{"passwords": ["x"], "SecretString": "y"}', '{"passwords": "[secret]", "SecretString": "[secret]#2"}'),
        ('{"db_pass": "x", "bypass": "y"}', '{"db_pass": "[secret]", "bypass": "y"}'),
        ("password=ab,cd;ef, next", "password=[secret], next"),
        ("The restore password is hunter2-Xy77qq.", "The restore password is [secret]."),
        ("The API key for the db-07 console is now **9abc**", "The API key for the db-07 console is now **[secret]**"),
        ("Its passphrase is `correct horse`.", "Its passphrase is `[secret]`."),
        (json.dumps(['the password is "open sesame"']), json.dumps(['the password is "[secret]"'])),
        ('{"password": 1234}', '{"password": "[secret]"}'),
        (json.dumps(json.dumps({"api_key": "abc"})), json.dumps(json.dumps({"api_key": "[secret]"}))),
        ('{"credentials": {"user": "u", "passwd": "p"}}', '{"credentials": {"user": "u", "passwd": "[secret]"}}'),
    ],
)
def test_secrets_are_taken_out(text, expected):
    assert redactor.without_secrets(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("her number is 078-05-1120.", "her number is [personal]."),
        ("call +1 202 555 0143 now", "call [personal] now"),
        ("card 4111 1111 1111 1111 was used", "card [personal] was used"),
        ('{"phone": "555 0143", "ip": "192.0.2.1"}', '{"phone": "[personal]", "ip": "192.0.2.1"}'),
        ('{"address": {"city": "Oslo", "lines": ["a}"]}, "n": 1}', '{"address": "[personal]", "n": 1}'),
        ("home address: 12 Elm Road, Leeds\nrole: admin", "home address: [personal]\nrole: admin"),
        ('{"phone_numbers": ["555 0143"]}', '{"phone_numbers": "[personal]"}'),
        ('{"badgeNumber": 77}', '{"badgeNumber": "[personal]"}'),
    ],
)
def test_personal_fields_are_taken_out(text, expected):
    assert redactor.without_personal(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Failed password for root from 203.0.113.9 port 22",
        "reset the password for bob, and revoke this token",
        '{"address": "192.0.2.1", "mac_address": "00:11:22:33:44:55", "email_address": "a@example.com"}',
        '{"next_page_token": "abcdefghijklmnopqrstuvwxyz", "token": "t-42", "password": null, "has_secret": true}',
        "sha256 " + "ab12" * 16 + " at 2026-03-02T03:04:05+01:00, id 123e4567-1234-5678-9012-426614174000",
        "secret = read_secret()",
        "The password is rotated every 90 days. The password is 14 characters. The API key is /etc/k8s/key.",
        '["the password is ", "x"]',
    ],
)
def test_ordinary_security_text_is_left_alone(text):
    assert redactor.without_either(text) == text


def test_if_redaction_fails_the_text_is_withheld(monkeypatch):
    monkeypatch.setattr(detectors.Detector, "may_be_in", lambda *_, **__: 1 / 0)
    assert redactor.without_secrets(f"a {KNOWN}") == WITHHELD
    assert redactor.without_personal({"a": "078-05-1120"}) == {"withheld": WITHHELD}


PIECES = st.sampled_from(
    [
        KNOWN,
        GITHUB,
        "password",
        "token",
        "phone",
        "address",
        ": ",
        "=",
        '"',
        "'",
        "\\",
        "{",
        "}",
        "[",
        "]",
        " ",
        "\n",
        "7",
        "x",
        ",",
    ]
)
TEXT = st.lists(PIECES, max_size=8).map("".join)
VALUES = st.recursive(
    TEXT | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
)


@given(VALUES)
def test_no_known_secret_survives_in_a_value_or_in_its_json(value):
    for cleaned in (json.dumps(redactor.without_secrets(value)), redactor.without_secrets(json.dumps(value))):
        assert "cr/et" not in cleaned


@given(VALUES)
def test_restoring_undoes_withholding(value):
    hidden, withheld = redactor.withhold(value)
    assert "cr/et" not in json.dumps(hidden)
    assert restore(hidden, withheld) == value


@given(st.dictionaries(st.sampled_from(["password", "ssn", "note", "address", "token"]), VALUES))
def test_json_stays_json(value):
    assert isinstance(json.loads(redactor.without_either(json.dumps(value))), dict)


def test_a_secret_that_one_field_gives_away_is_withheld_from_the_others():
    hidden, _ = redactor.withhold({"text": "bad login hunter2222", "password": "hunter2222"})
    assert "hunter" not in json.dumps(hidden)


def test_a_key_is_known_line_by_line():
    assert (
        Redactor(["first line of the key\nsecond line of the key"]).without_secrets("s: second line of the key")
        == "s: [secret]"
    )


@given(
    st.lists(st.tuples(st.text('ab ,;"\n\t', max_size=6), st.text('xy,;"\n\t', max_size=6)), max_size=5),
    st.sampled_from(",;\t"),
)
def test_a_columns_heading_is_its_fields_name(rows, separator):
    written = io.StringIO()
    table = [["note", "Password", "date of birth"], *([note, f"z{secret}", "1980-01-02"] for note, secret in rows)]
    csv.writer(written, delimiter=separator).writerows(table)
    shown = csv.reader(io.StringIO(Redactor().without_either(written.getvalue()), newline=""), delimiter=separator)
    marks = {secret: secret_marker(number) for number, secret in enumerate(dict.fromkeys(row[1] for row in rows), 1)}
    assert list(shown) == [table[0], *([note, marks[secret], "[personal]"] for note, secret in rows)]
    quoted = Redactor().quotable(written.getvalue())
    assert not rows or [(row["Password"], row["date of birth"]) for row in json.loads(quoted)] == [
        tuple(row[1:]) for row in table[1:]
    ]
