"""What must hold of every diff and every edit."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from epicd.config.files import ConfigFiles
from epicd.config.snapshot import load
from epicd.domain.errors import InvalidError
from epicd.policy.active_config import ActiveConfig
from epicd.policy.redaction import Redactor
from epicd.tools.files import diffs
from epicd.tools.files.edits import EditFile
from epicd.tools.files.masking import mask_secrets
from epicd.tools.files.text import FileText, lines_of, with_lf

REGIME = ActiveConfig(load(ConfigFiles(Path(), {}, ())))


def made_of(*pieces, most=40):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


PLAIN = made_of(*(f"{letter}\n" for letter in "aaabcdefgh"), "\n", "-", "+", "@")
TRICKY = made_of("password", '"', ": ", "=", "[", "\n", "\r", "\r\n", "run it", "-----BEGIN PRIVATE KEY-----", most=12)


def patched(before, diff):
    old, new, position = lines_of(before), [], 0
    for line in lines_of(diff.replace("\n\\ No newline at end of file\n", "\0\n"))[2:]:
        sign, text = line[0], line[1:].replace("\0\n", "")
        if hunk := re.match(r"@@ -(\d+)(,0)?", line):
            start = int(hunk[1]) - (not hunk[2])
            new, position = new + old[position:start], start
        if sign in " -":
            assert old[position] == text
            position += 1
        if sign in " +":
            new.append(text)
    return "".join(new + old[position:])


@given(PLAIN, PLAIN)
def test_a_diff_turns_the_old_text_into_the_new(before, after):
    assert patched(before, diffs.make_diff("f", before, after, REGIME, ()).text) == after


def test_a_small_change_to_a_file_of_repeated_lines_has_a_small_diff():
    half = "a\nb\n" * 20_000
    assert diffs.make_diff("f", half + half, f"{half}new\n{half}", REGIME, ()).text.count("\n") == 10


@given(st.text(), st.text())
def test_a_diff_holds_nothing_that_a_terminal_would_act_on(path, after):
    assert diffs.make_diff(path, None, after, REGIME, ()).text.replace("\n", "").replace("\t", "").isprintable()


@given(TRICKY)
def test_a_diff_that_may_be_approved_shows_every_command(after):
    diff = diffs.make_diff("f", None, after, REGIME, ())
    stored = REGIME.redactor.without_secrets(diff.text)
    assert diff.obstacle or stored.count(" it") == after.count(" it")


@given(TRICKY)
def test_masking_keeps_lines_in_their_places(text):
    assert mask_secrets(text, Redactor(["run it\nrun it"])).text.count("\n") == text.count("\n")


@given(made_of("a", "b", "\n", "\r\n"), made_of("a", "b", "\n", most=3).filter(bool), made_of("c", "\n", most=3))
def test_an_edit_is_a_plain_replacement_whatever_the_line_ends(body, old, new):
    edit = EditFile(path="f", old_text=old, new_text=new, replace_all=True)
    if old not in with_lf(body):
        with pytest.raises(InvalidError):
            edit.apply(FileText(body))
    else:
        assert with_lf(edit.apply(FileText(body)).body) == with_lf(body).replace(old, new)
