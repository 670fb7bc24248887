"""A model's leading reasoning is removed from its answer, however the stream splits it."""

import pytest

from epicd.models.thinking import ThinkingFilter, without_thinking


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>Is 2 > 1?\nYes.</think>\n\nTwo.", "Two."),
        ("\n <THINK></THINK><thought>More.</thought> Two.", "Two."),
        ("<thinking>a</think>b</thinking>Two.", "Two."),
        ("<think>It never ends", ""),
        ("The page says <think>this</think>.", "The page says <think>this</think>."),
        ("<think>a</think>It has </think> in it.", "It has </think> in it."),
        ("<thin air> is no tag.", "<thin air> is no tag."),
    ],
)
def test_only_leading_blocks_are_removed(text, answer):
    assert without_thinking(text) == answer
    for size in range(1, len(text) + 1):
        heard = []
        listener = ThinkingFilter(heard.append)
        for start in range(0, len(text), size):
            listener(text[start : start + size])
        assert "".join(heard) == answer, size
