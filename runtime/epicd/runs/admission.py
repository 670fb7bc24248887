"""Admits a request: authorizes the caller, removes secrets, scores hostility, and seals the run's envelope."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import timedelta
from hashlib import sha256
from typing import Protocol

from epicd.config.documents.agent import Agent, AgentDefinition
from epicd.config.snapshot import Snapshot
from epicd.domain import endpoints, tenants, times
from epicd.domain.callers import TRIGGER_UID, Caller
from epicd.domain.delegation import MAX_CHAIN_ID, MAX_DEPTH
from epicd.domain.errors import ForbiddenError, InvalidError
from epicd.domain.events import RunStarted
from epicd.domain.names import any_glob_matches, new_id
from epicd.domain.runs import DEFAULT_WORKSPACE, DriverName, Envelope, Run, RunState
from epicd.domain.text import STAND_IN
from epicd.domain.values import Json, canonical, changed, strings
from epicd.policy import screening
from epicd.policy.active_config import CurrentConfig, serialize_definition
from epicd.policy.secret_parameters import declared_secrets
from epicd.policy.tenancy import usable_agent
from epicd.runs.attachments import event_attachment, file_attachment
from epicd.runs.context import RunContext
from epicd.runs.erasure import hand_to_parent
from epicd.runs.inheritance import Inheritance
from epicd.runs.journal import Journal
from epicd.runs.seals import Seals
from epicd.runs.threads import ThreadService
from epicd.store.database import Transaction

ReserveSlot = Callable[[str], AbstractContextManager[None]]  # holds a place in an agent's queue while a run is stored


class SecretParameters(Protocol):
    """What the tool catalog knows about parameters that take secrets."""

    def schema_of(self, name: str) -> Json: ...

    def may_take_secrets(self, agent: Agent) -> bool: ...


@dataclass(frozen=True)
class RunLimits:
    """Limits that the caller asks for. They can only narrow what the agent may do."""

    scopes: tuple[str, ...] | None = None
    endpoints: tuple[str, ...] | None = None
    expires: timedelta | None = None
    max_calls: int | None = None
    max_cost: float | None = None
    until: str | None = None  # the latest time of expiry


@dataclass(frozen=True)
class RunRequest:
    agent: str
    limits: RunLimits
    input: str = ""
    direct: Json | None = None
    thread: str | None = None  # a thread to continue; by default a request in words starts a new one
    persona: str | None = None
    test: bool = False  # a test run starts no thread
    files: tuple[tuple[str, bytes], ...] = ()
    event: object = None  # from a trigger or a job; as untrusted as any result
    trigger: str | None = None
    job: str | None = None
    channel: str | None = None
    trace: str | None = None
    parent: str | None = None
    workspace: str | None = None  # overrides the agent's workspace
    research: Json | None = None
    chain: tuple[str, ...] = ()  # ids of the delegating agents; unchecked, and possibly from another daemon
    inheritance: Inheritance | None = None
    dry_run: bool = False
    definition: AgentDefinition | None = None  # for an undo: the definition of the run that it reverses
    secrets: Json | None = None  # for an undo: the secrets in its arguments, by stand-in


@dataclass(frozen=True)
class AdmittedRun:
    """A run that has passed admission. Calling this stores it, which is the only way to start a run."""

    context: RunContext
    create: Callable[[Transaction], Run]

    def __call__(self, tx: Transaction) -> Run:
        return self.create(tx)


class Admission:
    def __init__(
        self, journal: Journal, current: CurrentConfig, seals: Seals, threads: ThreadService, catalog: SecretParameters
    ) -> None:
        self.catalog = catalog
        self._threads = threads
        self._journal = journal
        self._current = current
        self.seals = seals

    def check_chain(self, chain: tuple[str, ...], agent: str) -> None:
        if len(chain) > MAX_DEPTH:
            raise ForbiddenError(f"a task may be delegated at most {MAX_DEPTH} times")
        if any(len(id_) > MAX_CHAIN_ID or not (id_.isascii() and id_.isprintable()) for id_ in chain):
            raise InvalidError(f"each id in a chain of delegations is up to {MAX_CHAIN_ID} characters of plain ASCII")
        if chain and self.seals.of_agent(agent) in chain:
            raise ForbiddenError(f'"{agent}" is already waiting on this task, so handing it back would be a cycle')

    def prepare(self, caller: Caller, request: RunRequest) -> AdmittedRun:
        """Makes every check that can refuse the request. Blocks while it parses attached files or an event."""
        active, name, text, direct = self._current(), request.agent, request.input, request.direct
        if caller.uid != TRIGGER_UID and not request.definition:
            usable_agent(caller, active.config, name)
        given = request.definition and serialize_definition(request.definition)
        definition, body, hash_ = given or active.definition(name, request.persona)
        if changes := _restrictions(definition.agent, request):
            restricted = definition.model_copy(update={"agent": definition.agent.model_copy(update=changes)})
            definition, body, hash_ = serialize_definition(restricted)
        agent = definition.agent
        self.check_chain(request.chain, name)
        if direct is None and not agent.steps and not text.strip():
            raise InvalidError(f'input is empty; say what the agent "{name}" should do')
        declared = declared_secrets(direct["arguments"], self.catalog.schema_of(direct["tool"])) if direct else []
        (text, arguments), secrets = active.redactor.withhold([text, direct and direct["arguments"]], declared)
        direct = direct and direct | {"arguments": arguments}
        # The audit log is append-only, so input that may turn out to hold a secret is logged only when the run ends.
        logged = None if not text or self.catalog.may_take_secrets(agent) else text
        if request.inheritance:
            inherited = self.seals.secrets_of(request.inheritance.parent.run, request.inheritance.parent.call)
            handed_on = canonical([text, request.event])
            secrets = secrets | {name: inherited[name] for name in STAND_IN.findall(handed_on) if name in inherited}
        run_id = new_id("run")
        attached = [file_attachment(active, run_id, *file) for file in request.files]
        event = None if request.event is None else event_attachment(active, run_id, request.event)
        threadless = direct or request.test or request.trigger or request.job or request.parent or request.dry_run
        workspace = tenants.unqualified(request.workspace or agent.workspace)
        if workspace != agent.workspace and not any_glob_matches(agent.other_workspaces, workspace):
            raise ForbiddenError(f'the workspace "{workspace}" is not among the other_workspaces of "{name}"')
        if any(one.is_image for one in attached) and not any(one.images for one in agent.generators):
            raise ForbiddenError(f'an image cannot be pseudonymized, and no generator of "{name}" has images: true')
        run = Run(
            id=run_id,
            thread=request.thread or (None if threadless else new_id("thread")),
            trigger=request.trigger,
            job=request.job,
            channel=request.channel,
            trace=request.trace,
            parent=request.parent,
            chain=request.chain,
            workspace=tenants.qualified(caller.tenant, workspace),
            research=request.research,
            agent=name,
            driver=_driver(agent, request),
            context_loaded=direct is not None,
            definition=hash_,
            caller=caller,
            input=text,
            direct=direct,
            dry_run=request.dry_run,
            withheld=self.seals.encrypt(secrets | (request.secrets or {})),
            envelope=_envelope(agent, request.limits, active.config),
            state=RunState.RUNNING if direct else RunState.QUEUED,  # skipping `queued` saves a direct call a commit
            created_at=times.now(),
        )
        strictness = active.config.runtime.strictness
        score, signs = screening.intent("\n".join([text, *strings(direct)]), run.trust, strictness)
        run = changed(run, intent=score)
        run = changed(run, envelope=changed(run.envelope, seal=self.seals.of_run(run)))

        def create(tx: Transaction) -> Run:
            tx.runs.save_definition(run.definition, body)
            stored = tx.runs.add(run)
            hand_to_parent(tx, self.seals, run, secrets)
            if run.thread:
                self._threads.join(tx, run, new=request.thread is None)
            for one in filter(None, [*attached, event]):
                tx.attachments.add(one)
            self._journal.record(
                tx,
                "run.started",
                stored,
                actor=caller.user,
                uid=caller.uid,
                tenant=caller.tenant or None,
                input=logged,
                thread=run.thread,
                trigger=run.trigger,
                job=run.job,
                door=run.channel,
                trace=run.trace,
                parent=run.parent,
                depth=len(run.chain) or None,
                workspace=None if run.workspace == DEFAULT_WORKSPACE else run.workspace,
                research=run.research,
                event_sha256=event and sha256(event.content.encode()).hexdigest(),
                test=request.test or None,
                dry_run=run.dry_run or None,
                undo=run.undo,
                attachments=[{"name": name, "sha256": sha256(data).hexdigest()} for name, data in request.files]
                or None,
                trust=run.trust,
                intent={"score": score, "signs": signs} if signs else None,
                definition=run.definition,
                envelope=run.envelope,
            )
            self._journal.publish(tx, RunStarted(stored))
            if direct is None and score > screening.IntentThresholds.at(strictness).high:
                error = f"the request was refused because it looks hostile ({', '.join(signs)}; score {score})"
                return self._journal.set_state(
                    tx, stored, RunState.FAILED, error=error, answer=f"Nothing was run: {error}."
                )
            return stored

        return AdmittedRun(RunContext(run, definition, ()), create)


def _driver(agent: Agent, request: RunRequest) -> DriverName:
    if request.direct:
        return "direct"
    if request.research is not None:
        return "research"
    return "playbook" if agent.steps else "planner"


def _restrictions(agent: Agent, request: RunRequest) -> Json:
    if request.inheritance:
        return request.inheritance.changes_to(agent)
    return {"delegates": ()} if request.test and agent.delegates else {}


def _envelope(agent: Agent, limits: RunLimits, config: Snapshot) -> Envelope:
    for scope in limits.scopes or ():
        if not any_glob_matches(agent.tools, scope):
            raise ForbiddenError(
                f'the scope "{scope}" is not within the tools of "{agent.name}"; a run can only narrow'
            )
    for url in limits.endpoints or ():
        of_web_tools = (one for server in config.servers.values() if server.web for one in server.web.endpoints)
        if not endpoints.allowed(url, {*config.endpoints, *of_web_tools}):
            raise ForbiddenError(f"{url} is not on the endpoint allowlist; a run can only narrow")
    if limits.expires and limits.expires > agent.expires:
        longest = times.format_duration(agent.expires)
        raise ForbiddenError(f'a run of "{agent.name}" lasts at most {longest}; a run can only narrow')
    scopes = agent.tools if limits.scopes is None else limits.scopes
    expires_at = times.after(limits.expires or agent.expires)
    expires_at = min(expires_at, limits.until or expires_at)
    return Envelope(scopes, limits.endpoints, expires_at, limits.max_calls, limits.max_cost)
