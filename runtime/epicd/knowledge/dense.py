"""Vectors quantized to one signed byte a dimension, and their cosines with a query.

Products use `np.vecdot`, not `@`: a matrix product wakes the BLAS thread pool, which then spins.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from epicd.domain.models import Vectors

_BLOCK = 512  # rows widened to floats at a time, which keeps them in the processor's cache


def quantize(vector: Vectors) -> bytes:
    return bytes(np.rint(vector * (127 / max(np.abs(vector).max(), 1e-6))).astype(np.int8).tobytes())


class QuantizedVectors:
    """An immutable set of at least one vector."""

    def __init__(self, directions: Sequence[bytes]) -> None:
        self._vectors = np.frombuffer(b"".join(directions), np.int8).reshape(len(directions), -1)
        self._lengths = np.concatenate([np.sqrt(np.vecdot(block, block)).clip(1) for block in self._blocks()])

    def cosines(self, query: Vectors) -> Vectors:
        return np.asarray(np.concatenate([np.vecdot(block, query) for block in self._blocks()]) / self._lengths)

    def units(self, rows: Sequence[int]) -> Vectors:
        return np.asarray(self._vectors[rows] / self._lengths[rows, None])

    def _blocks(self) -> Iterator[Vectors]:
        for start in range(0, len(self._vectors), _BLOCK):
            yield self._vectors[start : start + _BLOCK].astype(np.float32)
