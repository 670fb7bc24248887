"""Matches the lines of two texts in n log n time. difflib's matcher is cubic on some inputs."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher

Pair = tuple[int, int]


class LineMatcher(SequenceMatcher[str]):
    """Patience diff: match unique lines first, then their neighbours. difflib groups the hunks."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        blocks: list[list[int]] = []
        for i, j in _shared(old, new):
            if blocks and (blocks[-1][0] + blocks[-1][2], blocks[-1][1] + blocks[-1][2]) == (i, j):
                blocks[-1][2] += 1
            else:
                blocks.append([i, j, 1])
        return [*(Match(*block) for block in blocks), Match(len(old), len(new), 0)]


def _shared(old: Sequence[str], new: Sequence[str]) -> Iterator[Pair]:
    i = j = 0
    for next_i, next_j in [*_anchors(old, new), (len(old), len(new))]:
        room, tail = min(next_i - i, next_j - j), 0
        in_step = next_i - i == next_j - j  # lines were only replaced, so the rest still align
        for head in range(room):
            if old[i + head] == new[j + head]:
                yield i + head, j + head
            elif not in_step:
                while head + tail < room and old[next_i - tail - 1] == new[next_j - tail - 1]:
                    tail += 1
                break
        yield from zip(range(next_i - tail, next_i), range(next_j - tail, next_j), strict=True)
        if next_i < len(old):
            yield next_i, next_j
        i, j = next_i + 1, next_j + 1


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    """The longest common subsequence of the lines that are unique in both texts."""
    in_old, in_new = Counter(old), Counter(new)
    place = {line: j for j, line in enumerate(new) if in_new[line] == 1 == in_old[line]}
    ends: list[int] = []  # for each length, the lowest index at which such a subsequence ends
    found: list[tuple[int, Pair]] = []
    for i, line in enumerate(old):
        if (j := place.get(line)) is not None:
            length = bisect_left(ends, j)
            ends[length : length + 1] = [j]
            found.append((length, (i, j)))
    series: list[Pair] = []
    for length, pair in reversed(found):
        if length == len(ends) - len(series) - 1:
            series.append(pair)
    return series[::-1]
