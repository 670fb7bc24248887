"""A Server's `sandbox` and `git` sections."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import ByteSize, ConfigDict, Field, WithJsonSchema, field_validator, model_validator

from epicd.config.documents.fields import Duration, Many, Section, checked_by

_MIN_BYTES = {"memory": (16 << 20, "16MiB"), "disk": (1 << 20, "1MiB"), "output": (1 << 10, "1KiB")}


def _check_identity(text: str) -> None:
    if not text.strip() or not text.isprintable() or "<" in text or ">" in text:
        raise ValueError("write one line, with no < or >")


Size = Annotated[ByteSize, Field(le=1 << 50), WithJsonSchema({"type": ["string", "integer"]})]
GitIdentity = Annotated[str, checked_by(_check_identity)]


class SandboxConfig(Section):
    """`sandbox: true` uses the defaults. Each limit covers one command or server and all its child processes."""

    model_config = ConfigDict(json_schema_extra={"type": ["object", "boolean"]})

    memory: Size = ByteSize(1 << 30)
    """The memory limit, such as `512MiB`. Files in the sandbox's `/tmp` count too."""
    processes: int = Field(default=128, ge=8, le=4096)
    """The maximum number of processes and threads."""
    disk: Size = ByteSize(1 << 30)
    """The maximum size of a file, and the limit on added disk space."""
    output: Annotated[Size, Field(le=16 << 20)] = ByteSize(1 << 20)
    """The maximum output of a built-in tool's command."""
    background: Duration = timedelta(minutes=30)
    """The time limit for a background command. Other commands have the Server's `timeout`."""
    read_only: Many[Annotated[str, Field(min_length=1)]] = ()
    """More files and folders that the sandbox may read."""
    network: bool = False
    """Only with `command`: the server shares the host's network, outside the endpoint allowlist."""

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_switch(cls, given: Any) -> Any:
        word = str(given).lower() if isinstance(given, bool | str) else None
        if word in ("false", "no", "off"):
            raise ValueError("leave it out to run a command with no sandbox; built-in tools always have one")
        return {} if word in ("true", "yes", "on") else given

    @field_validator("memory", "disk", "output")
    @classmethod
    def _is_enough(cls, size: ByteSize, about: Any) -> ByteSize:
        least, label = _MIN_BYTES[about.field_name]
        if size < least:
            raise ValueError(f"{int(size)} bytes is too little; give a unit, and at least {label}")
        return size


class GitConfig(Section):
    name: GitIdentity | None = None
    """The commit author's name. The default is the repository's `user.name`, or else the agent's name."""
    email: GitIdentity | None = None
    """The author's address. The default is the repository's `user.email`, or else `AGENT@epicd.invalid`."""
