"""Routes that list and search knowledge bases."""

from dataclasses import dataclass

from pydantic import Field
from typing_extensions import TypedDict

from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import MAX_INPUT, ApiRequest, RequestModel
from epicd.domain.errors import ForbiddenError
from epicd.domain.passages import Ranking
from epicd.domain.values import Json, shorten
from epicd.domain.views import build_view
from epicd.egress.embedding import Requester
from epicd.policy.access import is_host_admin
from epicd.retrieval.service import RetrievalService


class _Search(RequestModel):
    base: str = Field(max_length=200)
    query: str = Field(max_length=MAX_INPUT)
    limit: int = Field(5, ge=1, le=1000)
    ranking: Ranking | None = None


class PassageView(TypedDict):
    source: str
    section: str
    text: str
    score: float
    base: str
    modified: str
    relevant: bool
    signals: dict[str, float]


@dataclass(frozen=True)
class KnowledgeApi:
    retrieval: RetrievalService

    @operation("List knowledge bases")
    async def status(self, req: ApiRequest) -> list[Json]:
        return [req.without_secrets(base) for base in self.retrieval.status() if _may_search(req, base["name"])]

    @operation("Search a knowledge base, best first")
    async def search(self, req: ApiRequest, body: _Search) -> list[PassageView]:
        if not _may_search(req, body.base):
            raise ForbiddenError(f'no agent that you may use has the knowledge base "{shorten(body.base, 64)}"')
        found = await self.retrieval.search(body.base, body.query, body.limit, body.ranking, Requester(req.caller.user))
        return [build_view(PassageView, one, **req.redact_host_data(one.to_json())) for one in found]


def _may_search(req: ApiRequest, base: str) -> bool:
    return is_host_admin(req.caller) or any(base in one.knowledge for one in req.usable_agents())
