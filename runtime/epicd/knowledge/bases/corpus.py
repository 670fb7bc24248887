"""One base's chunks: stored on disk, with an index in memory that picks a search's finalists."""

import threading
import time
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, islice

from epicd.domain.errors import ProviderError
from epicd.domain.passages import Encoding, Passage, Ranking
from epicd.knowledge.bases import terms
from epicd.knowledge.bases.block_index import Postings, VectorIndex, match_terms, top_ids
from epicd.knowledge.bases.ranking import PassageQuery, rank_chunks
from epicd.knowledge.bases.section_choice import answer_passages, without_front_matter
from epicd.knowledge.dense import quantize
from epicd.store.passages import ChunkStore, IndexedFile

BLOCK = 4096  # ids
FINALISTS = 60  # from each of BM25 and the vectors
_SWEEP_SECONDS = 300
_Models = tuple[str | None, str | None]  # the models of the dense and the sparse signal


class Corpus:
    """The methods block. Any thread may call `search`; only the writer thread may call the others.

    Text is searchable as soon as it is stored. Models encode it later, so a model that is missing, down or newly
    configured removes only its own signals from the ranking.
    """

    def __init__(self, name: str, stored: ChunkStore) -> None:
        self._name = name
        self.stored = stored
        self._swapping = threading.Lock()
        self._postings: dict[range, Postings] = {}
        self._unencoded: dict[str, dict[range, list[int]]] = {}  # by model, the chunk ids still to encode
        self._unpublished: set[range] = set()
        self._dirty_since: float | None = time.monotonic()  # since when unused vectors may exist
        self.width: int | None = None  # the length of the published vectors
        self.files = stored.files()
        self._load(self._every_block())

    @property
    def size(self) -> int:
        return sum(len(block.ids) for block in self._postings.values())

    @property
    def unpublished(self) -> bool:
        return bool(self._unpublished)

    @property
    def is_sweep_due(self) -> bool:
        """The sweep is delayed, because a file that was read half written will need its vectors again."""
        return self._dirty_since is not None and time.monotonic() > self._dirty_since + _SWEEP_SECONDS

    def count_unencoded(self, model: str) -> int:
        left = self._unencoded.get(model)
        return self.size if left is None else sum(map(len, list(left.values())))

    def swap(self, files: Sequence[IndexedFile], gone: Collection[str]) -> None:
        with self._swapping:
            touched = {_block(number) for number in {id_ // BLOCK for id_ in self.stored.swap(files, gone)}}
            self._load(touched)
        for source in gone:
            self.files.pop(source, None)
        self.files.update({file.source: (file.stamp, file.digest) for file in files})
        for model, left in self._unencoded.items():
            left.update({block: self.stored.unencoded(block, model) for block in touched})
        self._unpublished |= touched
        self._dirty_since = time.monotonic()

    def next_to_encode(self, model: str, count: int) -> tuple[list[int], dict[bytes, tuple[str, str]]]:
        """Ids of chunks that the model has not encoded, and the gist and text of the distinct ones, by digest."""
        if model not in self._unencoded:
            self._unencoded[model] = {block: self.stored.unencoded(block, model) for block in self._postings}
        ids = list(islice(chain.from_iterable(self._unencoded[model].values()), count))
        return ids, self.stored.unread(ids, model) if ids else {}

    def add_encodings(self, model: str, ids: Collection[int], encodings: dict[bytes, Encoding]) -> None:
        widths = {len(encoding.vector) for encoding in encodings.values()} | {self.stored.width(model)}
        if len(widths - {None}) > 1:
            raise ProviderError("its vectors have changed in length; give a changed model a new name")
        rows = [(digest, quantize(one.vector), terms.pack_senses(one)) for digest, one in encodings.items()]
        self.stored.add_encodings(model, rows)
        left, done = self._unencoded[model], set(ids)
        for block in {_block(id_ // BLOCK) for id_ in ids}:
            left[block] = [id_ for id_ in left[block] if id_ not in done]
            self._unpublished.add(block)

    def reset_published(self) -> None:
        """Make the next `publish` send every block, as a new vector index needs."""
        self._unpublished = set(self._every_block())

    def publish(self, model: str, index: VectorIndex) -> None:
        for block in list(self._unpublished):
            index.put(block, self.stored.vectors(block, model))
            self._unpublished.discard(block)
        self.width = self.stored.width(model)

    def sweep(self, models: Collection[str]) -> None:
        self.stored.sweep(models)
        self._dirty_since = None

    def search(
        self, question: PassageQuery, nearest: Iterable[int], models: _Models, ranking: Ranking, limit: int
    ) -> list[Passage]:
        def attempt() -> tuple[list[Passage], bool]:
            if not (postings := list(self._postings.values())):
                return [], True
            found, count = match_terms(postings, question.terms), max(FINALISTS, limit)
            wanted = {*top_ids(found.ids, found.bm25, count), *top_ids(found.ids, found.exact, count // 4)}
            wanted.update(id_ for id_ in nearest if id_ in found.ids[found.ids.searchsorted(id_) :][:1])
            rows = self.stored.fetch(wanted, *models)
            hits = without_front_matter(rank_chunks(self._name, question, found, rows, ranking), self.stored)
            fused = ranking in ("weighted", "rrf")  # A single signal is for inspection, so it is shown unchanged.
            passages = answer_passages(question, hits, self.stored) if fused else [hit.passage for hit in hits]
            return passages[:limit], len(rows) == len(wanted)

        passages, whole = attempt()
        if whole:
            return passages
        with self._swapping:  # A file was replaced during the search.
            return attempt()[0]

    def _load(self, touched: Iterable[range]) -> None:
        postings = dict(self._postings)
        for block in touched:
            if rows := self.stored.terms(block):
                postings[block] = Postings(rows)
            else:
                postings.pop(block, None)
        self._postings = dict(sorted(postings.items(), key=lambda item: item[0].start))

    def _every_block(self) -> list[range]:
        return [_block(number) for number in range(self.stored.last_id() // BLOCK + 1)]


def _block(number: int) -> range:
    return range(number * BLOCK, (number + 1) * BLOCK)
