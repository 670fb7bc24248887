"""The stock way to call tools with llama.cpp: every schema in the system prompt, and a JSON-schema grammar."""

import json
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from multiprocessing import get_context
from typing import Any

from epicd.domain.values import Json

Outcome = tuple[str | None, Json, float]  # tool, arguments, seconds


class Stock:
    """Runs in a subprocess, because a schema that llama.cpp cannot turn into a grammar can crash it."""

    def __init__(self, path: str, threads: int) -> None:
        self._model = path, threads
        self._pool = ProcessPoolExecutor(1, get_context("spawn"))

    def plan(self, request: str, tools: list[Json]) -> Outcome | None:
        try:
            return self._pool.submit(_plan, self._model, request, tools).result()
        except BrokenProcessPool:
            self._pool = ProcessPoolExecutor(1, get_context("spawn"))
            return None

    def close(self) -> None:
        self._pool.shutdown()


@cache
def _load(path: str, threads: int) -> Any:
    from llama_cpp import Llama

    return Llama(path, n_ctx=8192, n_threads=threads, n_threads_batch=threads, verbose=False)


def _plan(model: tuple[str, int], request: str, tools: list[Json]) -> Outcome:
    llama = _load(*model)
    calls = [
        {
            "type": "object",
            "properties": {"name": {"const": tool["name"]}, "arguments": tool["inputSchema"]},
            "required": ["name", "arguments"],
        }
        for tool in tools
    ]
    grammar = json.loads(json.dumps({"anyOf": calls}).replace(r"\\d", "[0-9]"))  # llama.cpp lacks \d.
    system = f"Call one of these tools. Reply with JSON that has its name and its arguments.\n{json.dumps(tools)}"
    started = time.perf_counter()
    try:
        reply = llama.create_chat_completion(
            [{"role": "system", "content": system}, {"role": "user", "content": request}],
            response_format={"type": "json_object", "schema": grammar},
            temperature=0,
            max_tokens=200,
        )
        call = json.loads(reply["choices"][0]["message"]["content"])
        return call["name"], call["arguments"], time.perf_counter() - started
    except (ValueError, KeyError):  # Out of tokens or context: count a wrong call, not a refusal.
        return "", {}, time.perf_counter() - started
