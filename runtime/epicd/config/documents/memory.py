"""An agent's `memory:`."""

from datetime import timedelta
from typing import Any

from pydantic import ConfigDict, Field, model_validator

from epicd.config.documents.fields import Duration, Section


class MemoryConfig(Section):
    """`memory: true` takes the defaults, and `memory: false` is short for `enabled: false`."""

    model_config = ConfigDict(json_schema_extra={"type": ["object", "boolean"]})

    enabled: bool = True
    """Whether its runs recall memories, and leave them, by themselves. The tools work either way."""
    runs: bool = True
    """Whether a finished run leaves a memory."""
    limit: int = Field(default=500, ge=1, le=2000)
    """The most saved memories in each workspace, and apart from those, the most that runs leave."""
    half_life: Duration = timedelta(days=60)
    """How long a memory that nothing uses takes to lose half its strength."""

    @model_validator(mode="before")
    @classmethod
    def _switch(cls, given: Any) -> Any:
        if isinstance(given, str | int):
            return {"enabled": given}
        return given
