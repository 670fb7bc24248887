"""`kind: Knowledge`: folders of documents for agents to search."""

from importlib.util import find_spec
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from epicd.config.documents.fields import AnyCase, Many, Name, Section, Url, checked_by, short_for
from epicd.config.documents.providers import Provider
from epicd.config.documents.server import HeaderValue


def _path(text: str) -> None:
    if not text.strip() or "\0" in text:
        raise ValueError("a path cannot be blank")
    if "*" in text:
        raise ValueError(f'"{text}" is a glob; name the folder, and every document in it is indexed')


class Embeddings(Provider):
    provider: Annotated[Literal["openai", "openai-compatible", "ollama", "vllm", "llama-server"], AnyCase] = "openai"
    """The provider of the `/embeddings` endpoint."""
    dimensions: int | None = Field(default=None, ge=1, le=8192)
    """Request vectors of this length, if the model can shorten them."""

    @model_validator(mode="after")
    def _gives_no_text(self) -> Self:
        if "max_tokens" in self.model_fields_set:
            raise ValueError("max_tokens is not a setting of embeddings")
        return self

    @property
    def ollama_chat_url(self) -> None:
        return None


class VectorStore(Section):
    provider: Annotated[Literal["sqlite", "qdrant"], AnyCase] = "sqlite"
    """The vector store. With `sqlite`, the daemon searches the vectors itself."""
    url: Url | None = None
    """The URL of a Qdrant server. If left out, Qdrant runs in local mode in the state folder."""
    api_key: HeaderValue | None = Field(default=None, repr=False, exclude=True)
    """The Qdrant server's API key."""

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.provider == "qdrant" and find_spec("qdrant_client") is None:
            raise ValueError('it needs the qdrant-client package; in a checkout, run: pip install ".[qdrant]"')
        if (self.url and self.provider != "qdrant") or (self.api_key and not self.url):
            raise ValueError("url and api_key are for a Qdrant server; write provider: qdrant and its url")
        return self


class Knowledge(Section):
    """A knowledge base. It is searched for each run of an agent that lists it under `knowledge`."""

    kind: Literal["Knowledge"]
    name: Name
    """The name that an agent lists under `knowledge`."""
    paths: Many[Annotated[str, checked_by(_path)]] = Field(min_length=1, max_length=100)
    """Folders or files of Markdown, text, JSON, HTML and PDF. They are watched for changes."""
    fusion: Annotated[Literal["weighted", "rrf"], AnyCase] = "weighted"
    """How to combine the dense, sparse and BM25 signals: by weighted score, or by reciprocal rank."""
    min_score: float = Field(default=0.3, ge=0, le=1)
    """The minimum score for a passage to be given to a run."""
    embeddings: Embeddings | None = None
    """An OpenAI-compatible endpoint for dense vectors, instead of the local model. A change re-indexes."""
    store: Annotated[VectorStore, short_for(VectorStore, "provider")] = VectorStore()
    """Where vectors are searched: `sqlite`, `qdrant`, or a Qdrant server's settings."""

    @property
    def secrets(self) -> set[str]:
        return {key for key in (self.embeddings and self.embeddings.api_key, self.store.api_key) if key}

    @property
    def endpoints(self) -> list[str]:
        of_embedder = self.embeddings.endpoints if self.embeddings else ()
        return [url for url in (*of_embedder, self.store.url) if url]
