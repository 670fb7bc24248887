import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.adapters.documents import call, operation, serving, status, value

from epicd.config.faults import ConfigError
from epicd.federation import outbound
from epicd.federation.rest import operations, streaming
from epicd.federation.rest.failures import OperationError

STEP = {"request": "GET /rows", "items": "body", "stream": True}
TEXT = st.text(st.sampled_from('a]," \\é😀'), max_size=4)
ROWS = st.lists(
    st.recursive(
        st.none() | st.booleans() | st.integers(-999, 999) | st.floats(-1e9, 1e9) | TEXT,
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
        max_leaves=4,
    ),
    max_size=4,
)


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(streaming, "BATCH_BYTES", 1000)
    for module in (outbound, operations, streaming):
        monkeypatch.setattr(module, "MAX_REPLY_BYTES", 1 << 20)


def reduced(content, step):
    async def pieces():
        yield content[:1]
        for start in range(1, len(content), step):
            yield content[start : start + step]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streaming, "BATCH_BYTES", 1)
        return json.loads(asyncio.run(streaming.reduce_list(pieces(), streaming.RowSelection(list, 99), lambda: None)))


@given(ROWS, st.integers(1, 9), st.sampled_from([None, 1]), st.data())
def test_a_list_reads_the_same_wherever_it_is_split_and_never_when_cut_short(rows, step, indent, data):
    content = json.dumps(rows, indent=indent, ensure_ascii=False).encode()
    assert reduced(content + b"\n", step) == rows
    with pytest.raises(OperationError, match="cut short"):
        reduced(content[: data.draw(st.integers(1, len(content) - 1))], step)


def test_rows_are_filtered_shaped_and_limited_as_they_come(api, small_limits):
    api.answer([{"n": n, "output": "x" * 2000} for n in range(1000)])
    it = operation(STEP | {"where": "row.n % 2 == 0", "each": "{{ row.n }}"})
    whole, part = (value(call(api, it, {"limit": limit})) for limit in (500, 499))
    assert (whole["truncated"], whole["items"]) == (False, list(range(0, 1000, 2)))
    assert (part["count"], "limit of 499" in part["note"]) == (499, True)
    unshaped = value(call(api, operation(STEP), {"limit": 1000}))
    assert (400 < unshaped["count"] < 1000, "came to more than 1 MiB" in unshaped["note"]) == (True, True)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (status(200, b'[{"a": 1}, {"a"'), "cut short, or is not JSON, after 1 rows"),
        (status(200, b"[1,]"), "not JSON"),
        (status(200, b"[1] [2]"), "not JSON"),
        (status(200, b"[" * 99 + b"]" * 99), "nested more than"),
        (status(200, b"[" * 99_999), "nested more than"),
        (["x" * (2 << 20)], "larger than 1 MiB"),
        ({"rows": []}, "body is not a list"),
        (status(200, "[1]".encode("utf-16"), content_type="application/json; charset=utf-16"), "usable JSON"),
        (status(200, b"<html></html>"), "a web page"),
        (status(400, b'["no such export"]'), "no such export"),
    ],
    ids=range(10),
)
def test_a_reply_that_is_no_whole_list_fails(api, small_limits, reply, reason):
    api.answer(reply)
    outcome = call(api, operation(STEP | {"each": {"a": 1}}))
    assert (outcome.state, reason in outcome.text) == ("failed", True), outcome.text


def test_a_list_that_breaks_off_is_read_again_without_repeats(api):
    api.answer({}, status(200, b"[1, 2, "), status(200, b"\xef\xbb\xbf [1, 2, 3]"))
    assert value(call(api, operation("GET /first", STEP)))["items"] == [1, 2, 3]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"items": "body.rows"}, "stream goes with items: body"),
        ({"until": "true"}, "stream goes with items: body"),
        ({"reply": "csv"}, "only a JSON reply"),
        ({"each": "{{ body[0] }}"}, 'there is no "body" here'),
    ],
)
def test_what_cannot_be_streamed_does_not_load(api, change, fault):
    with pytest.raises(ConfigError, match=fault):
        serving(api, operation(STEP | change))
