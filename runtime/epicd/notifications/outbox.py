"""Puts a notification in the outbox, in the same transaction as the news that it carries."""

import json
from datetime import timedelta
from functools import partial

from epicd.domain import times
from epicd.domain.calls import Call
from epicd.domain.names import any_glob_matches, new_id
from epicd.domain.notices import Notice
from epicd.domain.text import escape_controls
from epicd.domain.values import digest, shorten
from epicd.policy.active_config import CurrentConfig
from epicd.runs.journal import Entry, Journal
from epicd.store.database import Transaction

_QUIET = timedelta(hours=1)


class Notifier:
    def __init__(self, journal: Journal, current: CurrentConfig) -> None:
        self._current = current
        journal.on("approval.requested", self._approval)
        journal.on("call.unknown", self._unknown)
        for type_ in ("run.failed", "run.expired"):
            journal.on(type_, self._failed_run)
        for type_, news in (("failed", "has failed"), ("expired", "has expired"), ("unjudged", "needs an evaluation")):
            journal.on(f"job.{type_}", partial(self._troubled_job, news))

    def _approval(self, tx: Transaction, entry: Entry) -> None:
        run, call, id_ = entry.run, entry.call, entry.data["approval"]
        if run and call and self._current().config.runtime.notifications:
            lines = [
                *self._arguments(call),
                f"Risk: {call.risk}. Held by: {call.rule}.",
                f"Asked by {run.caller.user} in {run.id}. It expires at {entry.data['expires_at'][:19]}Z.",
                f"To decide: epicctl approve {id_}, or epicctl deny {id_}",
            ]
            self._enqueue(tx, "approval", id_, run.agent, f"{run.agent} asks to call {call.tool}", lines)

    def _unknown(self, tx: Transaction, entry: Entry) -> None:
        if (run := entry.run) and (call := entry.call):
            fix = f"Find out, then: epicctl runs resolve {run.id} succeeded, or failed"
            lines = [*self._arguments(call), f"Why: {call.reason}", fix]
            self._enqueue(
                tx, "unknown", call.id, run.agent, f"{call.tool} may or may not have run for {run.agent}", lines
            )

    def _failed_run(self, tx: Transaction, entry: Entry) -> None:
        if (run := entry.run) and not run.job:
            why = run.error or "nobody approved its call in time, or its own time ran out"
            twin = [run.trigger, why] if run.trigger else None
            lines = [f"Why: {why}", f"Asked by {run.caller.user}. To see more: epicctl runs show {run.id}"]
            self._enqueue(tx, "failure", run.id, run.agent, f"A run of {run.agent} has {run.state}", lines, twin)

    def _troubled_job(self, news: str, tx: Transaction, entry: Entry) -> None:
        id_ = entry.data["job"]
        lines = [f"Why: {entry.data['reason']}", f"To see more: epicctl jobs show {id_}"]
        self._enqueue(tx, "failure", id_, entry.agent, f"A job of {entry.agent} {news}", lines)

    def _arguments(self, call: Call) -> list[str]:
        shown = self._current().redactor.without_either(call.arguments)
        return [
            f"{name} = {shorten(json.dumps(value, ensure_ascii=False), 200)}"
            + (f" (from: {source.tool or source.kind})" if (source := call.sources.get(name)) else "")
            for name, value in list(shown.items())[:20]
        ]

    def _enqueue(
        self, tx: Transaction, event: str, subject: str, agent: str, title: str, lines: list[str], twin: object = None
    ) -> None:
        active, now = self._current(), times.now()
        for channel in active.config.runtime.notifications:
            mark = digest([channel.name, twin]) if twin else None
            wanted = event in channel.on and any_glob_matches(channel.agents, agent)
            if wanted and not (mark and tx.outbox.has_duplicate(mark, times.after(-_QUIET))):
                text = "\n".join(shorten(escape_controls(active.redactor.without_either(line)), 500) for line in lines)
                notice = Notice(
                    id=new_id("notice"),
                    channel=channel.name,
                    event=event,
                    subject=subject,
                    agent=agent,
                    title=escape_controls(title),
                    text=text,
                    twin=mark,
                    tried_at=now,
                    created_at=now,
                )
                tx.outbox.add(notice)
