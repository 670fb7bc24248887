"""Each way to tamper with an export is found, and the first bad record is named."""

import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from epicd.audit import chain
from epicd.audit.signing import Signer
from epicd.audit.verify import check_export
from epicd.domain.records import Record
from epicd.domain.values import canonical

SIGNER = Signer(Signer.new_key())


def chained(data):
    records, prev = [], chain.GENESIS
    for seq, one in enumerate(data, 1):
        records.append(
            chain.with_hash(
                Record(seq, prev, "t", "call.decided", "é\n", "r", "a", "s.t", "auto", canonical(one), 1, "")
            )
        )
        prev = records[-1].hash
    return records


def exported(records, signer=SIGNER):
    marks = [(0, chain.GENESIS), *((record.seq, record.hash) for record in records)]
    return [signer.sign("manifest", marks), *map(chain.line, records)]


def check(lines, **options):
    return check_export(io.BytesIO(b"".join(lines)), **options)


DATA = [{"n": n} for n in range(1, 9)]
RECORDS = chained(DATA)
LINES = exported(RECORDS)
FORGED = chained([*DATA[:4], {"n": "forged"}, *DATA[5:], {"n": 9}])


@pytest.mark.parametrize(
    ("lines", "first_bad", "word"),
    [
        ([*LINES[:3], LINES[3].replace(b"auto", b"deny"), *LINES[4:]], 3, "changed"),
        ([*LINES[:3], LINES[3].replace(b'"tier"', b'"tier":"deny","tier"'), *LINES[4:]], 3, "cannot be read"),
        ([*LINES[:3], LINES[3].replace(b"}\n", b',"note":1}\n'), *LINES[4:]], 3, "cannot be read"),
        ([*LINES[:4], *LINES[5:]], 4, "missing"),
        ([*LINES[:2], LINES[3], LINES[2], *LINES[4:]], 2, "out of order"),
        ([*LINES[:3], *LINES[2:]], 3, "out of order"),
        ([LINES[0], *LINES[3:]], 1, "missing"),
        (LINES[:-2], 7, "missing"),
        ([LINES[0], *map(chain.line, FORGED[:8])], 5, "rewritten"),
        ([*LINES, chain.line(chained([*DATA, {}])[-1])], 9, "added after"),
        (LINES[1:], None, "manifest"),
        ([], None, "manifest"),
        ([SIGNER.sign("checkpoint", [(0, chain.GENESIS)])], None, "manifest"),
    ],
)
def test_tampering_is_found(lines, first_bad, word):
    report = check(lines)
    assert (report.ok, report.first_bad, word in report.error) == (False, first_bad, True), report


def test_a_rewrite_under_another_key_is_found_by_pinning_the_key():
    forged = exported(FORGED, Signer(Signer.new_key()))
    assert [check(forged).ok, check(forged, key=SIGNER.public).ok, check(LINES, key=SIGNER.public).ok] == [
        True,
        False,
        True,
    ]


@pytest.mark.parametrize(("records", "first_bad"), [(FORGED, 5), (RECORDS[:5], 6)])
def test_a_rewrite_or_a_cut_by_someone_with_the_key_is_found_by_a_checkpoint_kept_elsewhere(records, first_bad):
    kept = b"<110>1 - host epicd - checkpoint - " + SIGNER.sign("checkpoint", [(8, RECORDS[-1].hash)])
    report = check(exported(records), checkpoints=io.BytesIO(kept))
    assert (report.ok, report.first_bad <= 8) == (False, True)
    assert report.first_bad >= first_bad
    assert check(LINES, checkpoints=io.BytesIO(kept)).ok
    assert not check(LINES, checkpoints=io.BytesIO(b"nothing of use\n")).ok


def test_another_spelling_of_the_same_records_verifies():
    respelled = [
        json.dumps(dict(reversed(json.loads(line).items())), ensure_ascii=False).encode() + b"\r\n" for line in LINES
    ]
    assert check([b"\xef\xbb\xbf", *respelled, b"\r\n"]).records == 8
    assert check([*LINES[:-1], LINES[-1].rstrip()]).ok


@given(st.integers(0, sum(map(len, LINES)) - 1), st.integers(0, 255))
def test_any_changed_byte_that_changes_the_meaning_is_found(place, byte):
    original = b"".join(LINES)
    changed = original[:place] + bytes([byte]) + original[place + 1 :]
    if check([changed]).ok:
        assert [json.loads(line.lower()) for line in changed.splitlines()] == [
            json.loads(line.lower()) for line in LINES
        ]


@given(
    st.lists(
        st.dictionaries(st.text(), st.text() | st.floats(allow_nan=False, allow_infinity=False) | st.integers()),
        max_size=4,
    )
)
def test_any_data_verifies(data):
    assert check(exported(chained(data))).records == len(data)
