"""Time, and what counts as the same."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support.clock import Clock
from tests.support.daemon import eventually
from tests.support.documents import agent, loaded

from epicd.config.faults import ConfigError
from epicd.memory.deduplication import fingerprint


def test_what_is_not_used_sinks_and_is_finally_removed(daemon):
    def restart_after(days):
        daemon.stop()
        clock.set((datetime.now(UTC) + timedelta(days=days)).isoformat())
        daemon.start()

    def save(text, **more):
        daemon.post("/v1/memories", agent="a", text=text, **more)

    def recall(query):
        return [one["text"] for one in daemon.post("/v1/memories/recall", agent="a", query=query)]

    clock = Clock(daemon)
    daemon.write(agent("a", [], memory={"half_life": "10d"}))
    restart_after(0)
    save("Noise about printers", importance=0.2)
    save("Kept for good", importance=1)
    save("Often wanted", importance=0.1)
    save("Call Ann for outages", importance=0.6)
    for _ in range(5):
        recall("often wanted")

    restart_after(30)
    save("Call Bob for outages", importance=0.4)
    assert recall("printers") == []
    eventually(lambda: [one for one in daemon.records(type="memory.deleted") if one["data"]["reason"] == "faded"])
    assert recall("call") == ["Call Bob for outages", "Call Ann for outages"]
    assert {one["text"].split()[0] for one in daemon.get("/v1/memories")} == {"Call", "Often", "Kept"}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The jump host is 10.0.0.1", "The jump host is 10.0.0.10"),
        ("db1 is patched", "db1 is not patched"),
        ("Allow web to db", "Allow db to web"),
        ("Alert if count > 5", "Alert if count < 5"),
        ("Loopback is ::1", "Loopback is 1"),
    ],
)
def test_what_differs_in_meaning_is_no_duplicate(one, other):
    assert fingerprint(one) != fingerprint(other)


@given(st.lists(st.text("abc123", min_size=1), min_size=1))
def test_case_spacing_and_a_full_stop_make_no_difference(words):
    assert fingerprint(" ".join(words)) == fingerprint("The " + " \r\n".join(words).upper() + ".")


def test_a_setting_that_is_neither_a_switch_nor_a_mapping_is_refused():
    with pytest.raises(ConfigError, match="memory"):
        loaded("kind: Agent\nname: a\nmemory: sometimes")
