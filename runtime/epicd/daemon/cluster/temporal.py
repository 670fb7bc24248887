"""This node's connection to Temporal: its workers, its pending signals and its health."""

import asyncio
import logging
import ssl
import warnings
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache
from itertools import islice
from pathlib import Path

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, TLSConfig
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError
from temporalio.worker import Worker

from epicd.config.documents.cluster import ClusterConfig, TemporalConfig
from epicd.daemon.cluster.workflows import RunWorkflow, UpkeepWorkflow, node_queue, upkeep_queue
from epicd.domain.errors import UnavailableError
from epicd.domain.values import shorten

log = logging.getLogger(__name__)

Activity = Callable[..., object]

_SIGNAL_BATCH = 32
_RPC_TIMEOUT = timedelta(seconds=5)
_RPC_ERRORS = (RPCError, RuntimeError, TimeoutError)  # the SDK raises RuntimeError when it cannot connect


class TemporalClient:
    def __init__(self, cluster: ClusterConfig, cluster_id: str, root: Path) -> None:
        self._cluster = cluster
        self._queue = f"epicd-{cluster_id}"
        self._timeout = cluster.timeout.total_seconds()
        self._tls = _tls(cluster.temporal, root)
        self._client: Client | None = None
        self._workers: dict[str, Worker] = {}
        self.pending: dict[str, bool] = {}  # by run: true to signal its workflow, false only to start it
        self._has_pending = asyncio.Event()
        self._stopping = False
        self.tried = asyncio.Event()
        self.outage: str | None = "Temporal has not been reached yet"

    def wake(self, run_id: str, *, signal: bool = True) -> None:
        self.pending[run_id] = signal or self.pending.get(run_id, False)
        self._has_pending.set()

    async def run(self, advance: Activity, upkeep: Activity) -> None:
        """After the first connection, the SDK reconnects by itself."""
        while not await self._attempt(self._connect):
            await asyncio.sleep(1)
        queue, slots = self._queue, self._cluster.concurrency
        async with asyncio.TaskGroup() as group:
            group.create_task(self._supervise_worker(queue, advance, slots, RunWorkflow, UpkeepWorkflow))
            group.create_task(self._supervise_worker(node_queue(queue, self._cluster.name), advance, slots))
            group.create_task(self._supervise_worker(upkeep_queue(queue), upkeep, 1))
            group.create_task(self._send_signals())
            while True:
                await asyncio.sleep(1 if self.outage else self._timeout / 3)
                await self._attempt(self._start_upkeep)

    async def stop_taking_work(self) -> None:
        """Waits for running activities."""
        self._stopping = True
        await asyncio.gather(*(worker.shutdown() for worker in self._workers.values()))

    async def flush_signals(self) -> None:
        """Best effort: the leader wakes any run whose signal is lost."""
        while self.pending and not self.outage:
            await self._attempt(self._send_batch)

    async def pollers(self) -> set[str]:
        """The nodes that have polled Temporal in the last five minutes."""
        if self.outage:
            return set()
        request = DescribeTaskQueueRequest(
            namespace=self._cluster.temporal.namespace,
            task_queue=TaskQueue(name=self._queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        with suppress(*_RPC_ERRORS):
            reply = await self._connected.workflow_service.describe_task_queue(request, timeout=_RPC_TIMEOUT)
            return {poller.identity for poller in reply.pollers}
        return set()

    @property
    def _connected(self) -> Client:
        assert self._client, "`outage` is set until the client connects"
        return self._client

    async def _connect(self) -> None:
        settings = self._cluster.temporal
        self._client = self._client or await Client.connect(
            settings.address,
            namespace=settings.namespace,
            api_key=settings.api_key,
            tls=self._tls,
            identity=self._cluster.name,
            connect_timeout=_RPC_TIMEOUT,
            runtime=_quiet_runtime(),
        )
        await self._start_upkeep()

    async def _supervise_worker(self, queue: str, activity: Activity, slots: int, *workflows: type) -> None:
        """A worker exits when its namespace or key is refused for long. An operator can fix those, so restart it."""
        while not self._stopping:
            try:
                await self._run_worker(queue, activity, slots, workflows)
            except Exception as error:
                log.error("the worker of %s has failed, and will be started again: %s", queue, error)
                await asyncio.sleep(1)
                while self.outage:
                    await asyncio.sleep(1)

    async def _run_worker(self, queue: str, activity: Activity, slots: int, workflows: Sequence[type]) -> None:
        """A failed worker may never finish shutting down, so its shutdown has a deadline."""

        async def fail(error: BaseException) -> None:
            failures.append(error)
            deadline.reschedule(asyncio.get_running_loop().time() + _RPC_TIMEOUT.total_seconds())

        failures: list[BaseException] = []
        worker = self._workers[queue] = Worker(
            self._connected,
            task_queue=queue,
            activities=[activity],
            workflows=workflows,
            max_concurrent_activities=slots,
            max_cached_workflows=0,  # so that no workflow waits for the node that had it last
            max_concurrent_workflow_tasks=16,
            disable_eager_activity_execution=True,
            max_heartbeat_throttle_interval=self._cluster.timeout / 5,
            graceful_shutdown_timeout=timedelta(minutes=10),  # the drain ends the activities
            on_fatal_error=fail,
        )
        try:
            async with asyncio.timeout(None) as deadline:
                await worker.run()
        except TimeoutError:
            raise failures[0] from None

    async def _start_upkeep(self) -> None:
        await self._start("upkeep", upkeep_queue(self._queue), [self._timeout], None)

    async def _send_signals(self) -> None:
        while await self._has_pending.wait():
            self._has_pending.clear()
            while self.pending:
                if not await self._attempt(self._send_batch):
                    await asyncio.sleep(1)

    async def _send_batch(self) -> None:
        async def send(run_id: str, signal: bool) -> None:
            try:
                await self._start("run", run_id, [run_id, self._timeout], "wake" if signal else None)
            except BaseException:
                self.wake(run_id, signal=signal)
                raise

        batch = [(run_id, self.pending.pop(run_id)) for run_id in [*islice(self.pending, _SIGNAL_BATCH)]]
        for outcome in await asyncio.gather(*(send(*one) for one in batch), return_exceptions=True):
            if outcome:
                raise outcome

    async def _start(self, workflow: str, id_: str, arguments: list[object], signal: str | None) -> None:
        await self._connected.start_workflow(
            workflow,
            args=arguments,
            id=id_,
            task_queue=self._queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            start_signal=signal,
            task_timeout=min(self._cluster.timeout, timedelta(seconds=10)),
        )

    async def _attempt(self, job: Callable[[], Awaitable[None]]) -> bool:
        try:
            async with asyncio.timeout(_RPC_TIMEOUT.total_seconds()):
                await job()
        except _RPC_ERRORS as error:
            reason = shorten(" ".join(str(error).split()), 300) or "it does not answer"
            outage = f"Temporal at {self._cluster.temporal.address} cannot be used: {reason}"
            if not (self.outage and self.tried.is_set()):
                log.error("%s; runs wait until it can", outage)
            self.outage = outage
        else:
            if self.outage and self.tried.is_set():
                log.info("Temporal answers again")
            self.outage = None
        self.tried.set()
        return not self.outage


def _tls(settings: TemporalConfig, root: Path) -> TLSConfig | bool:
    names = settings.ca, settings.certificate, settings.key
    try:
        ca, certificate, key = ((root / name).read_bytes() if name else None for name in names)
    except OSError as error:
        raise UnavailableError(f"cannot read {error.filename}: {error.strerror}") from None
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if settings.ca:
            context.load_verify_locations(root / settings.ca)
        if settings.certificate and settings.key:
            context.load_cert_chain(root / settings.certificate, root / settings.key, password="")
    except ssl.SSLError as error:
        raise UnavailableError(f"cannot use {', '.join(filter(None, names))} for Temporal: {error}") from None
    wanted = settings.tls or ca or certificate or settings.api_key
    return TLSConfig(server_root_ca_cert=ca, client_cert=certificate, client_private_key=key) if wanted else False


@cache
def _quiet_runtime() -> Runtime:
    """The SDK's core would print every retry of every poll. `_attempt` logs an outage once."""
    warnings.filterwarnings("ignore", "Cannot find activity to cancel")  # the activity had just ended
    logging.getLogger("temporalio.worker._worker").setLevel(logging.CRITICAL)  # we log worker failures ourselves
    forwarded = LoggingConfig(TelemetryFilter("ERROR", "ERROR"), LogForwardingConfig(logging.getLogger("temporalio")))
    return Runtime(telemetry=TelemetryConfig(logging=forwarded), worker_heartbeat_interval=None)
