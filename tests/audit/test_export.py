"""An export of one period verifies by itself."""

import io
import json

import pytest
from tests.support.daemon import Daemon, epicctl, eventually
from tests.support.documents import TOOLS, agent, policy, runtime

from epicd.audit.signing import Period, Signer
from epicd.audit.verify import check_export


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    """Three runs, with a checkpoint kept elsewhere after each."""
    with Daemon(tmp_path_factory.mktemp("export"), scripted=True) as d:
        d.write(d.wire(tools=TOOLS), agent(), policy()).start()
        d.starts, d.copies, d.key = [], b"", d.get("/v1/audit/key")["key"]
        for _ in range(3):
            d.starts.append(d.call("s.read")["created_at"])
            d.copies += d.http.post("/v1/audit/checkpoint").content
        yield d


def exported(d, **period):
    return d.http.get("/v1/audit/export", params=period).content.splitlines(keepends=True)


def checked(d, lines, key=None):
    return check_export(io.BytesIO(b"".join(lines)), key or d.key, io.BytesIO(d.copies))


def test_each_kind_of_period_has_exactly_its_records_and_verifies(d):
    _, second, third = d.starts
    past, future = "2001-01-01T00:00:00Z", "2999-01-01T00:00:00Z"
    periods = [{"since": second, "until": third}, {"since": second}, {"until": third}, {"until": past}]
    for period in [*periods, {"since": future}, {"since": second, "until": second}, {"since": past, "until": future}]:
        lines = exported(d, **period)
        report = checked(d, lines)
        assert [*map(json.loads, lines[1:])] == d.records(**period)
        assert (report.ok, report.records) == (True, len(lines) - 1), (period, report)
        assert report.period["until"] < future


def test_epicctl_says_which_period_it_verified(d):
    text = d.ctl("audit", "export", "--since", d.starts[1], "--until", d.starts[2]).stdout
    done = epicctl("audit", "verify", "--file", "-", "--key", d.key, input=text)
    assert (done.returncode, f"from {d.starts[1]} until {d.starts[2]}" in done.stdout) == (0, True), done


def test_a_changed_period_does_not_verify(d):
    manifest, *records = exported(d, since=d.starts[1], until=d.starts[2])
    widened = manifest.replace(d.starts[1].encode(), d.starts[0].encode())
    edited, following = records[1].replace(b"s.read", b"s.wipe"), exported(d, since=d.starts[2])[1]
    changes = [records[1:], records[:-1], [records[0], edited, *records[2:]], [*records, following]]
    assert not any(checked(d, lines).ok for lines in [[widened, *records], *([manifest, *one] for one in changes)])
    assert not checked(d, [manifest, *records], Signer(Signer.new_key()).public).ok


def test_a_checkpoint_from_within_the_period_shows_that_its_end_was_left_out(d):
    manifest, *records = exported(d, since=d.starts[1], until=d.starts[2])
    ends = [json.loads(manifest)["marks"][0], [json.loads(records[1])[name] for name in ("seq", "hash")]]
    forged = Signer((d.state / "audit.key").read_bytes()).sign("manifest", ends, period=Period(*d.starts[1:]))
    assert "is missing" in checked(d, [forged, *records[:2]]).error


def test_a_period_does_not_claim_the_time_of_pruned_records(d):
    for _ in range(20):
        d.call("s.read")
    d.reload(runtime(audit={"max_size": "20KB"}), name="r.d/r.yaml")
    eventually(lambda: d.records()[0]["time"] > d.starts[2])
    report = checked(d, exported(d, since=d.starts[0]))
    assert (report.ok, report.period["since"]) == (True, d.records()[0]["time"])
