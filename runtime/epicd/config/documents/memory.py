"""An Agent's `memory` section."""

from datetime import timedelta
from typing import Any

from pydantic import ConfigDict, Field, model_validator

from epicd.config.documents.fields import Duration, Section


class MemoryConfig(Section):
    """`memory: true` uses the defaults, and `memory: false` is short for `enabled: false`."""

    model_config = ConfigDict(json_schema_extra={"type": ["object", "boolean"]})

    enabled: bool = True
    """Whether runs recall and save memories automatically. The memory tools work either way."""
    runs: bool = True
    """Whether a finished run is saved as a memory."""
    limit: int = Field(default=500, ge=1, le=2000)
    """The maximum number of memories per workspace. Saved memories and memories of runs are counted separately."""
    half_life: Duration = timedelta(days=60)
    """How long an unused memory takes to lose half its strength."""

    @model_validator(mode="before")
    @classmethod
    def _switch(cls, given: Any) -> Any:
        return {"enabled": given} if isinstance(given, str | int) else given
