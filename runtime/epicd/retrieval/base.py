"""One open knowledge base. It is replaced when its settings change."""

import asyncio
import logging
import shutil
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TypeVar

from epicd.config.documents.knowledge import Knowledge
from epicd.config.documents.providers import Provider
from epicd.domain.errors import UnavailableError
from epicd.domain.models import Vectors
from epicd.domain.passages import Encoding, Passage, Ranking
from epicd.domain.values import Json, digest
from epicd.egress.embedding import Requester
from epicd.egress.gate import EgressPermit, EgressRequest
from epicd.knowledge.bases import terms
from epicd.knowledge.bases.block_index import InMemoryVectorIndex, VectorIndex
from epicd.knowledge.bases.chunks import Redaction
from epicd.knowledge.bases.corpus import FINALISTS, Corpus
from epicd.knowledge.bases.folders import BaseFolders, is_lost_document
from epicd.knowledge.bases.indexer import FileIndexer
from epicd.knowledge.bases.ranking import PassageQuery
from epicd.knowledge.words import embeddable, embeddable_share
from epicd.retrieval.deps import RetrievalDeps
from epicd.retrieval.retries import Retries
from epicd.store.passages import ChunkStore, DamagedError

log = logging.getLogger(__name__)

T = TypeVar("T")
_SCAN_SECONDS = 0.5
_SCAN_SHARE = 0.05  # the largest share of time spent scanning, however many files there are
_PUBLISH_SECONDS = 3
_LOCAL_BATCH, _REMOTE_BATCH = 16, 64
_QUERY_TIMEOUT = timedelta(seconds=10)
_MAX_SKIPPED = 1000
_RECORD_SECONDS = 60
# One Qdrant client serves indexing and all searches, so each request finds its egress permit in this variable.
_permit: ContextVar[tuple[EgressPermit, asyncio.AbstractEventLoop]] = ContextVar("permit")


class KnowledgeBase:
    def __init__(self, settings: Knowledge, root: Path, folder: Path, deps: RetrievalDeps) -> None:
        self.settings, self._folder, self._deps = settings, folder, deps
        self._folders = BaseFolders(root, settings.paths)
        remote = settings.embeddings
        self._remote = f"{remote.title}@{digest([remote.url, remote.dimensions])[:8]}" if remote else None
        self._thread = ThreadPoolExecutor(1, "index")
        self._open: tuple[Corpus, FileIndexer] | None = None
        self._vectors: tuple[str, VectorIndex] | None = None
        self._closed = self._damaged = False
        self._retries = Retries(settings.name)
        self.indexed = asyncio.Event()  # every file is read, and every model has encoded it or failed

    async def keep_indexed(self) -> None:
        while True:
            final = bool(self._deps.local) or self._deps.model_tried()
            await self._retries.succeeds("the index", self._refresh)
            corpus, busy = self._open and self._open[0], False
            rest = max(_SCAN_SECONDS, self._open[1].scan_seconds / _SCAN_SHARE if self._open else 0)
            if corpus:
                until = time.monotonic() + max(rest, _PUBLISH_SECONDS)
                for model in filter(None, (self._remote, self._deps.local)):
                    done = await self._retries.succeeds(
                        model.rpartition("@")[0], partial(self._encode, corpus, model, until)
                    )
                    busy |= done and corpus.count_unencoded(model) > 0
                await self._retries.succeeds("the vectors", partial(self._publish, corpus))
            if not busy:
                if final:
                    self.indexed.set()
                await asyncio.sleep(rest if final else 0.1)

    async def close(self) -> None:
        self._closed = True
        await self._on_thread(self._close_index)
        self._thread.shutdown(wait=False)

    async def search(self, query: str, limit: int, ranking: Ranking | None, requester: Requester) -> list[Passage]:
        """If a model or the vector store is unreachable, searches without its signal."""
        if not self._open:
            raise UnavailableError(self._retries.errors.get("the index", "its index is still being loaded"))
        corpus, local, vectors = self._open[0], self._deps.local, self._vectors
        question = await asyncio.to_thread(self._build_query, query, local)
        if remote := self.settings.embeddings:
            vector = None
            with suppress(UnavailableError):
                if vectors and corpus.width:
                    no_retries = remote.model_copy(
                        update={"timeout": min(remote.timeout, _QUERY_TIMEOUT), "retries": 0}
                    )
                    vector = (await self._deps.embedding.embed(no_retries, [query], requester))[0]
            fits = vector is not None and len(vector) == corpus.width
            question = replace(question, vector=vector if fits else None, legible=1, remote=True)
        nearest: list[int] = []
        if vectors and question.vector is not None:
            with suppress(UnavailableError):
                async with self._store_permit(requester):
                    nearest += await asyncio.to_thread(vectors[1].nearest, question.vector, max(FINALISTS, limit))
        models, ranking = (self._remote or local, local), ranking or self.settings.fusion
        try:
            return await asyncio.to_thread(corpus.search, question, nearest, models, ranking, limit)
        except DamagedError:
            self._damaged = True
            raise

    def unreadable(self) -> dict[str, str]:
        """Why each document that searches cannot see was skipped, by source."""
        skipped = self._open[1].skipped if self._open else {}
        return {source: reason for source, reason in skipped.items() if is_lost_document(source, reason)}

    def status(self) -> Json:
        corpus, indexer = self._open or (None, None)
        local, dense = self._deps.local, self._remote or self._deps.local
        chunks, skipped = corpus.size if corpus else 0, indexer.skipped if indexer else {}
        unencoded = max((corpus.count_unencoded(model) for model in (dense, local) if model and corpus), default=0)
        progress, errors = None, dict(self._retries.errors)
        if indexer and indexer.done < indexer.total:
            progress = {"stage": "reading", "done": indexer.done, "total": indexer.total}
        elif unencoded:
            progress = {"stage": "embedding", "done": chunks - unencoded, "total": chunks}
        settled = self.indexed.is_set() and not progress and not (dense and corpus and corpus.unpublished)
        lacking = "sparse signal" if dense else "dense or sparse signal, and only words are matched"
        return {
            "name": self.settings.name,
            "state": ("degraded" if corpus else "failed") if errors else "ready" if settled else "indexing",
            "progress": progress,
            "files": len(corpus.files) if corpus else 0,
            "chunks": chunks,
            "signals": [name for name, model in (("dense", dense), ("sparse", local), ("bm25", True)) if model],
            "model": dense,
            "fusion": self.settings.fusion,
            "store": self.settings.store.provider,
            "note": None if local or not settled else f"the local model is not loaded, so there is no {lacking}",
            "error": "; ".join(f"{part}: {error}" for part, error in errors.items()) or None,
            "skipped_count": len(skipped),
            "skipped": [{"source": one, "reason": skipped[one]} for one in sorted(skipped)[:_MAX_SKIPPED]],
        }

    async def _refresh(self) -> None:
        def refresh() -> None:
            indexer = (self._open if self._open and not self._damaged else self._load())[1]
            active = self._deps.current()
            redactor, version = active.redactor, digest(sorted(active.config.runtime.personal_fields))[:8]
            indexer.refresh(self._folders, Redaction(redactor.without_secrets, redactor.without_personal, version))

        try:
            await self._on_thread(refresh)
        except DamagedError as error:
            log.warning("%s; it will be rebuilt", error)
            await self._on_thread(refresh)

    def _load(self) -> tuple[Corpus, FileIndexer]:
        self._close_index()
        if self._damaged:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._damaged = False
        corpus = Corpus(self.settings.name, ChunkStore(self._folder / "index.db"))
        self._open = corpus, FileIndexer(corpus, lambda: self._closed)
        return self._open

    def _close_index(self) -> None:
        opened, vectors, self._open, self._vectors = self._open, self._vectors, None, None
        if opened:
            opened[0].stored.close()
        if vectors:
            with suppress(UnavailableError):
                vectors[1].close()

    async def _encode(self, corpus: Corpus, model: str, until: float) -> None:
        remote = self.settings.embeddings if model == self._remote else None
        while True:
            ids, unencoded = await self._on_thread(
                corpus.next_to_encode, model, _REMOTE_BATCH if remote else _LOCAL_BATCH
            )
            if not ids:
                return
            if remote and unencoded:
                # Send the text, not the gist, where a field may have lost the name that pseudonymizing needs.
                # A model on this host gets no personal field either, or its vectors could confirm a guess.
                hide = self._deps.current().redactor.without_personal
                texts = await self._on_thread(hide, [text for _, text in unencoded.values()])
                vectors = await self._deps.embedding.embed(remote, texts, Requester())
                encodings = [Encoding(vector) for vector in vectors]
            else:
                encodings = await self._on_thread(self._encode_locally, [gist for gist, _ in unencoded.values()])
            await self._on_thread(corpus.add_encodings, model, ids, dict(zip(unencoded, encodings, strict=True)))
            if time.monotonic() > until:
                return

    def _encode_locally(self, texts: list[str]) -> list[Encoding]:
        return self._deps.encoder.encode([*map(embeddable, texts)]) if texts and self._deps.encoder else []

    async def _publish(self, corpus: Corpus) -> None:
        def publish(model: str) -> None:
            if not self._vectors:
                corpus.reset_published()
                self._vectors = model, self._vector_index(corpus, model)
            corpus.publish(*self._vectors)

        local = self._deps.local
        if (dense := self._remote or local) and (not self._vectors or corpus.unpublished):
            async with self._store_permit(Requester()):
                await self._on_thread(publish, dense)
        if dense and corpus.is_sweep_due and (local or self._deps.model_tried()):
            await self._on_thread(corpus.sweep, {dense, local or dense})

    def _vector_index(self, corpus: Corpus, model: str) -> VectorIndex:
        if self.settings.store.provider == "sqlite":
            shutil.rmtree(self._folder / "qdrant", ignore_errors=True)
            return InMemoryVectorIndex()
        family = f"epicd-{corpus.stored.identity}"
        return self._deps.qdrant(
            self.settings.store, self._folder / "qdrant", family, digest(model)[:8], _record_request
        )

    @asynccontextmanager
    async def _store_permit(self, requester: Requester) -> AsyncIterator[None]:
        """A Qdrant server is outside the daemon, so its requests pass the egress gate."""
        if not self.settings.store.url:
            yield
            return
        server = Provider.model_construct(provider="qdrant", base_url=self.settings.store.url)
        request = EgressRequest("vectors", self.settings.name, server, requester.agent, requester.run, requester.actor)
        async with self._deps.egress.permit(request, None) as permit:
            token = _permit.set((permit, asyncio.get_running_loop()))
            try:
                yield
            finally:
                _permit.reset(token)

    def _build_query(self, query: str, local: str | None) -> PassageQuery:
        text = embeddable(terms.without_links(query))
        vector: Vectors | None = None
        senses = b""
        if local and any(map(str.isalnum, text)):
            encoding = self._encode_locally([text])[0]
            vector, senses = encoding.vector, terms.pack_senses(encoding)
        return PassageQuery(
            query, terms.query_terms(query), vector, senses, embeddable_share(query), self.settings.min_score
        )

    async def _on_thread(self, work: Callable[..., T], *arguments: object) -> T:
        in_context = partial(copy_context().run, work, *arguments)
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, in_context)
        except DamagedError:
            self._damaged = True
            raise


def _record_request(method: str, url: str, body: bytes) -> None:
    """Runs on a worker thread. Raises outside `_store_permit`, so that no request leaves unrecorded."""
    permit, loop = _permit.get()
    asyncio.run_coroutine_threadsafe(permit.before_request(method, url, body), loop).result(_RECORD_SECONDS)
