"""Runs the steps of one adapter operation, and builds its result."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from typing import Any

from epicd.config.adapters import expressions, functions
from epicd.config.adapters.binding import AdapterServer
from epicd.config.adapters.rendering import render
from epicd.config.documents.adapter_steps import MAX_ITEMS, AdapterOperation, AdapterRequest, AdapterStep
from epicd.config.expressions import ExpressionError, evaluating
from epicd.domain.backoff import backoff
from epicd.domain.schemas import with_defaults
from epicd.domain.values import Json
from epicd.federation.outbound import MAX_REPLY_BYTES
from epicd.federation.rest.call_requests import CallRequests
from epicd.federation.rest.drafts import RequestDraft, build_draft
from epicd.federation.rest.failures import JobFailedError, OperationError
from epicd.federation.rest.paging import PagedItems, Paginator, selected_rows
from epicd.federation.rest.streaming import RowSelection
from epicd.federation.rest.truncation import Truncation

MAX_ITERATIONS = 200
FIRST_POLL_SECONDS = 0.25
_CLEANUP_SECONDS = 10


class OperationRunner:
    def __init__(
        self, server: AdapterServer, operation: AdapterOperation, arguments: Json, requests: CallRequests
    ) -> None:
        self._server = server
        self._operation = operation
        self._requests = requests
        self._steps: Json = {}
        self._variables: Json = {
            "args": with_defaults(operation.input_schema, arguments),
            "settings": server.settings,
            "steps": self._steps,
            "now": datetime.now(UTC).replace(microsecond=0),
        }
        self._total: int | None = None
        self._truncated = Truncation()
        self._reply: Json = {}
        self.job_failed = False

    async def result(self) -> Any:
        """Raises OperationError, ExpressionError or ValueError."""
        last: Json = {}
        functions.NOW.set(self._variables["now"])
        for step in self._operation.steps:
            if step.when is None or await evaluating(expressions.holds, step.when, self._variables):
                last = self._steps[step.id or ""] = await self._step(step)
        value = last.get("items", last.get("bodies", last.get("body")))
        if self._operation.result is not None:
            rendered = await evaluating(render, self._operation.result, self._variables | self._reply)
            if rendered is None and not self._requests.written:
                raise OperationError("it found nothing: the reply does not hold what was asked for")
            value = value if rendered is None else rendered
        if isinstance(value, list):
            total = {} if self._total is None else {"total": self._total}
            value = {"count": len(value), **total, "truncated": False, **self._truncated.fields("list"), "items": value}
        elif marks := self._truncated.fields("result"):
            value = marks | (value if isinstance(value, dict) else {"value": value}) | marks
        return {"status": last.get("status")} if value in (None, "") else value

    async def clean_up(self, *, failed: bool) -> None:
        for request in self._operation.cleanup:
            with suppress(OperationError, ExpressionError, ValueError, TimeoutError):
                async with asyncio.timeout(_CLEANUP_SECONDS):
                    variables = self._variables | {"failed": failed}
                    if request.when is None or await evaluating(expressions.holds, request.when, variables):
                        await self._requests.write(
                            request, await self._draft(request, self._variables), self._variables
                        )

    async def _draft(self, request: AdapterRequest, variables: Json) -> RequestDraft:
        return await evaluating(build_draft, self._server, request, variables)

    async def _step(self, step: AdapterStep) -> Json:
        writes = self._operation.effect == "write" and not step.only_reads
        listing = PagedItems(self._variables["args"]["limit"] if step.items else MAX_ITEMS)
        iterations, bodies = await self._iterations(step), []
        if writes:
            if len(iterations) > MAX_ITERATIONS or self._truncated:
                why = self._truncated or f"there are over {MAX_ITERATIONS}"
                raise OperationError(f"it would change only some of its targets: {why}")
            for variables in iterations[1:]:  # find a bad value in any request before the first is sent
                await self._draft(step, variables)
        self._reply = {}
        for index, variables in enumerate(iterations):
            if not writes and (listing.full or index == MAX_ITERATIONS or self._requests.received > MAX_REPLY_BYTES):
                listing.cut = listing.cut or f"only {index} of its {len(iterations)} parts were read"
                break
            await self._pages(step, variables, listing, writes)
            bodies.append(self._reply["body"])
        self._truncated.add(listing.cut)
        self._total = self._total if listing.total is None else listing.total
        fields = {key: value for key, value in self._reply.items() if key not in ("text", "partial")}
        return fields | ({"items": listing.items} if step.items else {"bodies": bodies} if step.for_each else {})

    async def _iterations(self, step: AdapterStep) -> list[Json]:
        if step.for_each is None:
            return [self._variables]
        items = await evaluating(expressions.evaluate, step.for_each, self._variables) or []
        if not isinstance(items, list):
            raise OperationError(f"{step.for_each} is not a list")
        if step.batch:
            items = [items[start : start + step.batch] for start in range(0, len(items), step.batch)]
        return [self._variables | {"item": item} for item in items]

    async def _pages(self, step: AdapterStep, variables: Json, listing: PagedItems, writes: bool) -> None:
        pages, linked = await evaluating(Paginator, step, listing, variables), None
        later = step.paging and step.paging.later
        selection = _selection(step, variables, listing) if step.stream else None
        while True:
            variables = variables | {"page": pages.page}
            sent, self._reply = await self._poll(step, variables, linked, selection, writes)
            has_next = step.items is not None and await evaluating(pages.add_page, variables | self._reply)
            if (has_next or step.stream) and self._requests.received > MAX_REPLY_BYTES:
                listing.cut = f"the replies came to more than {MAX_REPLY_BYTES >> 20} MiB"
                return
            if not has_next:
                return
            if later:
                step = step.model_copy(update={key: getattr(later, key) for key in later.model_fields_set})
            if pages.link:
                try:
                    template = await self._draft(step, variables) if later else sent
                    linked = template.redirected(pages.link, keep_body=bool(later and later.request))
                except OperationError as error:
                    listing.cut = f"the link to the next page was not followed, since {error}"
                    return

    async def _poll(
        self,
        step: AdapterStep,
        variables: Json,
        linked: RequestDraft | None,
        selection: RowSelection | None,
        writes: bool,
    ) -> tuple[RequestDraft, Json]:
        previous: Json = {}
        for attempt in count():
            variables = variables | {"previous": previous}
            request = linked or await self._draft(step, variables)
            try:
                if writes:
                    reply = await self._requests.write(step, request, variables)
                else:
                    reply = await self._requests.read(step, request, variables, selection)
            except JobFailedError:
                self.job_failed = step.until is not None
                raise
            self._truncated.add_reply(step, reply)
            if step.until is None or await evaluating(expressions.holds, step.until, variables | reply):
                break
            previous = reply
            await asyncio.sleep(backoff(attempt, FIRST_POLL_SECONDS, step.every.total_seconds()))
        return request, reply


def _selection(step: AdapterStep, variables: Json, listing: PagedItems) -> RowSelection:
    """One row more than fits, which shows that the list goes on."""
    return RowSelection(lambda rows: list(selected_rows(step, rows, variables)), listing.limit - len(listing.items) + 1)
