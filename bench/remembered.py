"""The local models with their answers kept on disk, so that fitting again costs no model time."""

import json
import sqlite3
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from epicd.config.paths import cache_dir
from epicd.domain.models import ModelSettings, Question, Vectors
from epicd.domain.values import digest
from epicd.models.local import LocalModels


class Remembered:
    def __init__(self, model: str, file: Path) -> None:
        self._models = LocalModels(cache_dir())
        self._models.load(ModelSettings(model, threads=1))
        self._model = model
        self._vectors: dict[str, Vectors] = {}
        self._db = sqlite3.connect(file, isolation_level=None)
        self._db.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;"
            "CREATE TABLE IF NOT EXISTS answers (key PRIMARY KEY, value)"
        )

    def embed(self, texts: Sequence[str]) -> Vectors:
        for text in texts:
            if text not in self._vectors:
                known = self._get(text) or self._put(text, self._models.embedder.embed([text]).tobytes())
                self._vectors[text] = np.frombuffer(known, np.float32)
        return np.array([self._vectors[text] for text in texts]) if texts else self._models.embedder.embed([])

    def knows(self, word: str) -> bool:
        return self._models.embedder.knows(word)

    def score(self, turns: Sequence[str], questions: Sequence[Question]) -> list[list[list[float]]]:
        keys = [[digest([self._model, turns, q.stem, ending]) for ending in q.endings] for q in questions]
        unknown = [(q, own) for q, own in zip(questions, keys, strict=True) if not all(map(self._get, own))]
        answers = self._models.language.score(turns, [question for question, _ in unknown]) if unknown else []
        for (_, own), answer in zip(unknown, answers, strict=True):
            for key, scores in zip(own, answer, strict=True):
                self._put(key, json.dumps(scores).encode())
        return [[json.loads(self._get(key)) for key in own] for own in keys]

    def complete(self, turns: Sequence[str], stem: str, stop: str, limit: int, alphabet: str = "") -> str | None:
        question = (turns, stem, stop, limit, alphabet)
        key = digest([self._model, question])
        text: str | None = json.loads(
            self._get(key) or self._put(key, json.dumps(self._models.language.complete(*question)).encode())
        )
        return text

    def count_tokens(self, text: str) -> int:
        return self._models.language.count_tokens(text)

    def _get(self, key: str) -> bytes:
        row = self._db.execute("SELECT value FROM answers WHERE key = ?", (key,)).fetchone()
        return row[0] if row else b""

    def _put(self, key: str, value: bytes) -> bytes:
        self._db.execute("INSERT OR REPLACE INTO answers VALUES (?, ?)", (key, value))
        return value
