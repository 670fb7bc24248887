"""Configuration errors, each with its file and line."""

from collections.abc import Sequence
from dataclasses import dataclass

from epicd.domain.errors import InvalidError


@dataclass(frozen=True, order=True)
class Fault:
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"

    @property
    def is_warning(self) -> bool:
        return self.message.startswith("warning: ")


class ConfigError(InvalidError):
    code = "invalid_config"

    def __init__(self, faults: Sequence[Fault]) -> None:
        self.faults = sorted(set(faults))
        super().__init__("\n".join(map(str, self.faults)))
