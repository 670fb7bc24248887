"""An audit sink: appends each record to a file as one line."""

import json
import os
from pathlib import Path

from pydantic import BaseModel

import epicd


class Settings(BaseModel):
    path: Path


def write(events: list[epicd.Event], settings: Settings) -> None:
    with settings.path.open("a") as file:
        file.writelines(json.dumps(event.raw, separators=(",", ":")) + "\n" for event in events)
        file.flush()
        os.fsync(file.fileno())  # once this returns, epicd does not resend the records
