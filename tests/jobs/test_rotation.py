"""A followed file gives each line once, whatever is done to it, and whether or not the reader is there to see it."""

import gzip
import itertools
import json
import lzma
import os
import subprocess
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.support import needs

from epicd.jobs.logs import stamps, tail
from epicd.jobs.logs.tail import FileTail


class Log:
    """A writer and a reader. The kernel's clock would give quick writes the same time, so each gets an exact one."""

    def __init__(self, folder, old=b"an old line\n"):
        self.path, self.written, self.lines, self.problems = Path(folder, "auth.log"), [], [], []
        self.path.write_bytes(old)
        self.touch(self.path)
        self.position = FileTail(self.path).end()
        self.reader = FileTail(self.path)
        self.reader.seek(self.position)

    def touch(self, path):
        os.utime(path, ns=(0, time.time_ns()))

    def write(self, count=2, path=None):
        lines = [b"line %d" % number for number in range(len(self.written), len(self.written) + count)]
        self.written += lines
        with (path or self.path).open("ab") as file:
            file.write(b"".join(line + b"\n" for line in lines))
        self.touch(path or self.path)

    def rotated(self, number, suffix=""):
        return self.path.with_name(f"auth.log.{number}{suffix}")

    def shift(self):
        for number, suffix in itertools.product(range(30, 0, -1), ("", ".gz")):
            if self.rotated(number, suffix).exists():
                self.rotated(number, suffix).rename(self.rotated(number + 1, suffix))

    def rename(self):
        self.shift()
        self.path.rename(self.rotated(1))
        self.path.touch()
        self.touch(self.path)

    def copy(self):
        self.shift()
        self.rotated(1).write_bytes(self.path.read_bytes())
        self.touch(self.rotated(1))

    def copytruncate(self):
        self.copy()
        os.truncate(self.path, 0)

    def compress(self, suffix=".gz", compress=gzip.compress):
        if (plain := self.rotated(1)).exists():
            self.rotated(1, suffix).write_bytes(compress(plain.read_bytes()))
            os.utime(self.rotated(1, suffix), ns=(0, plain.stat().st_mtime_ns))
            plain.unlink()

    def restart(self):
        self.reader.close()
        self.reader = FileTail(self.path)
        self.reader.seek(json.loads(json.dumps(self.position)))

    def read(self):
        for _ in range(2):
            while batch := self.reader.poll():
                self.lines += batch.lines
                self.position = batch.position_after(len(batch.lines))
                self.problems += [*batch.losses, *batch.warnings]
        return self.lines

    def read_one(self):
        """As when the queue takes only a batch's first line."""
        if batch := self.reader.poll():
            self.lines += batch.lines[:1]
            self.position = batch.position_after(len(batch.lines[:1]))
            self.reader.seek(self.position)


@pytest.fixture
def log(tmp_path):
    yield (log := Log(tmp_path))
    log.reader.close()


ACTIONS = ["write", "write", "rename", "copytruncate", "compress", "restart", "read", "read_one"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(ACTIONS), max_size=20), st.sampled_from([b"", b"an old line\n"]))
def test_no_order_of_rotations_and_restarts_loses_or_repeats_a_line(actions, old):
    with tempfile.TemporaryDirectory() as folder:
        log = Log(folder, old)
        for action in actions:
            getattr(log, action)()
        assert (log.read(), log.problems) == (log.written, []), (old, actions)
        log.reader.close()


@pytest.mark.parametrize("is_down", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        "create",
        "copytruncate",
        "create compress",
        "copytruncate compress delaycompress",
        "create dateext",
        "create ext",
    ],
)
def test_real_logrotate(log, tmp_path, options, is_down):
    options = options.replace(" ", "\n").replace("\next", "\nextension .log")
    rules = tmp_path / "rules"
    for turn in range(3):
        rules.write_text(f"{log.path} {{\nrotate 5\n{options}\ndateformat -%Y%m%d{turn}\n}}\n")
        log.write()
        is_down or log.read()
        log.write()
        os.utime(log.path)
        subprocess.run([needs.program("logrotate"), "--force", f"--state={tmp_path}/state", rules], check=True)
    log.write()
    is_down and log.restart()
    assert (log.read(), log.problems) == (log.written, [])


def test_a_writer_may_go_on_with_the_renamed_file(log):
    log.write(), log.rename(), log.read(), log.write(), log.read(), log.restart()
    log.write(path=log.rotated(1))
    assert log.read() == log.written


def test_lines_that_are_read_between_the_copy_and_the_truncation_are_not_repeated(log):
    log.write(), log.copy(), log.write(), log.read()
    os.truncate(log.path, 0)
    log.write(50)
    assert (log.read(), log.problems) == (log.written, [])


def test_a_copy_of_a_log_that_was_empty_is_not_read_beside_the_log(log):
    log.rename(), log.read(), log.write(), log.copy(), log.read()
    os.truncate(log.path, 0)
    assert (log.read(), log.problems) == (log.written, [])


@pytest.mark.parametrize("is_down", [False, True])
def test_a_truncation_is_noticed_even_if_the_log_has_grown_back(log, is_down):
    log.write(), log.read()
    os.truncate(log.path, 0)
    log.write(50)
    is_down and log.restart()
    assert (log.read(), ["with no copy" in problem for problem in log.problems]) == (log.written, [True])


def test_a_deleted_log_is_read_to_its_end_and_then_is_missing_until_it_returns(log):
    log.read(), log.write(), log.path.unlink()
    with pytest.raises(FileNotFoundError):
        log.read()
    log.write()
    assert log.read() == log.written


def test_a_symlink_may_move_to_the_next_file_while_the_reader_is_down(log, tmp_path):
    log.path.rename(tmp_path / "monday")
    log.path.symlink_to("monday")
    log.write(), log.path.unlink(), log.path.symlink_to("tuesday"), log.write(), log.restart()
    assert log.read() == log.written


def test_other_logs_and_links_in_the_folder_are_left_alone(log, tmp_path):
    log.rename()
    for name in ("auth-2.log", "auth.log.pos", "other.log.1"):
        (tmp_path / name).write_text("not ours\n")
    log.rotated(7).symlink_to("other.log.1")
    log.write()
    assert log.read() == log.written


@pytest.mark.parametrize(
    ("suffix", "compress", "said"),
    [(".xz", lzma.compress, None), (".zst", bytes, "set delaycompress"), (".gz", bytes, "the rest of auth.log.1.gz")],
)
def test_a_rotated_file_that_cannot_be_read_is_named(log, suffix, compress, said):
    log.rename(), log.read(), log.write(), log.rename(), log.compress(suffix, compress), log.write(), log.restart()
    assert log.read() == log.written[2 if said else 0 :]
    assert [said in problem for problem in log.problems] == ([True] if said else [])


def test_a_large_compressed_file_is_read_in_pieces(log, monkeypatch):
    monkeypatch.setattr(tail, "READ_BYTES", 3000)
    log.write(500), log.read(), log.write(5000), log.rename(), log.compress(), log.restart()
    assert log.read() == log.written


def test_a_line_counts_once_it_is_whole_and_holes_and_long_lines_cost_no_other(tmp_path):
    log = Log(tmp_path, b"old\nbegun ")
    with log.path.open("ab", buffering=0) as file:
        assert log.read() == []
        file.write(b"and ended\n" + b"\0" * 1_200_000 + b"after the hole\n" + b"x" * 1_200_000)
        log.read(), log.restart()
        file.write(b" its end\nlast\n192.0.2.1")
    assert [line[:20] for line in log.read()] == [b"begun and ended", b"after the hole", b"x" * 20, b"last"]


NOW = datetime(2027, 1, 2, 12, tzinfo=UTC).timestamp()
NEW_YEARS_EVE = datetime(2026, 12, 31, 23, 59, 58, tzinfo=UTC).timestamp()
LOCAL = datetime.fromtimestamp(NEW_YEARS_EVE, UTC).astimezone()


@pytest.mark.parametrize(
    ("line", "time_"),
    [
        ("2027-01-01T00:59:58.123456+01:00 host sshd[1]: Failed", NEW_YEARS_EVE),
        ('{"time":"2026-12-31T23:59:58Z"}', NEW_YEARS_EVE),
        (f"{LOCAL:%b %e %H:%M:%S} host sshd[1]: user 2027-01-02T11:00:00Z", NEW_YEARS_EVE),
        (f"{LOCAL:%Y/%m/%d %H:%M:%S} [error] 7#7: no user", NEW_YEARS_EVE),
        ('192.0.2.1 - - [31/Dec/2026:18:59:58 -0500] "GET /"', NEW_YEARS_EVE),
        ("no time", NOW),
        ("2026-13-45T00:00:00Z not a day", NOW),
        ("2020-01-01T00:00:00Z before the log was last read to its end", NOW),
        ("2030-01-01T00:00:00Z in the future", NOW),
    ],
)
def test_a_line_in_a_backlog_has_the_time_of_its_stamp_if_that_can_be_true(line, time_):
    assert stamps.time_of(line.encode(), NOW - 3 * 86400, NOW) == time_
