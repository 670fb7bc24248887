"""Maps each A2A message to its run. A task is a run plus the runs that answered its questions; it has no own state."""

from dataclasses import dataclass

from epicd.store.rows import RowMapper, Rows

_TASKS = """
    SELECT * FROM (
        SELECT task, sender, messages.agent AS agent, context, COALESCE(ended_at, created_at) AS since, CASE
            WHEN state = 'cancelled' OR (state = 'completed' AND cancelled_by IS NOT NULL) THEN 'canceled'
            WHEN state = 'completed' THEN CASE asking WHEN 'true' THEN 'input_required' ELSE 'completed' END
            WHEN SUBSTR(error, 1, 23) = 'the request was refused' THEN 'rejected'
            WHEN ended_at IS NOT NULL THEN 'failed'
            WHEN state = 'queued' AND context_loaded = 'false' THEN 'submitted'
            ELSE 'working' END AS phase
        FROM messages JOIN runs ON runs.id = messages.run WHERE NOT EXISTS (
            SELECT 1 FROM messages AS later WHERE later.task = messages.task AND later.number > messages.number
        )
    ) AS tasks WHERE
"""


@dataclass(frozen=True, kw_only=True)
class TaskMessage:
    run: str
    number: int = 0
    sender: int  # the caller's uid, which differs between tenants
    agent: str
    id: str  # chosen by the sender
    sha256: str
    task: str  # the id of the task's first run
    context: str  # the sender's name for the thread
    skill: str | None


@dataclass(frozen=True)
class TaskFilter:
    sender: int
    agent: str
    context: str | None = None
    phase: str | None = None
    since: str | None = None


class TaskMessages(Rows[TaskMessage]):
    shape = RowMapper("messages", TaskMessage)

    def sent(self, sender: int, agent: str, id_: str) -> TaskMessage | None:
        return self._first("sender = ? AND agent = ? AND id = ?", sender, agent, id_)

    def of(self, task: str) -> list[TaskMessage]:
        return self._select("task = ? ORDER BY number", task)

    def thread_of(self, sender: int, agent: str, context: str) -> str | None:
        statement = (
            "SELECT threads.id FROM messages JOIN runs ON runs.id = run JOIN threads ON threads.id = runs.thread "
            "WHERE sender = ? AND messages.agent = ? AND context = ? ORDER BY messages.number DESC LIMIT 1"
        )
        return self._value(statement, sender, agent, context)

    def phase_of(self, task: str) -> str:
        """The task's state, as A2A names it."""
        return str(self._sql(f"SELECT phase FROM ({_TASKS} task = ?) AS one", [task]).fetchone()[0])

    def tasks(self, wanted: TaskFilter, past: tuple[str, str] | None, limit: int) -> tuple[int, list[tuple[str, str]]]:
        """Returns the total count, and the time and id of one page of tasks, newest first."""
        tests = {
            f"{column} {'>=' if column == 'since' else '='} ?": value
            for column, value in vars(wanted).items()
            if value is not None
        }
        source, values = f"({_TASKS} {' AND '.join(tests)}) AS found", [*tests.values()]
        count = self._sql(f"SELECT COUNT(*) FROM {source}", values).fetchone()[0]
        after = "WHERE (since, task) < (?, ?)" if past else ""
        statement = f"SELECT since, task FROM {source} {after} ORDER BY since DESC, task DESC LIMIT ?"
        return count, self._sql(statement, [*values, *(past or ()), limit]).fetchall()
