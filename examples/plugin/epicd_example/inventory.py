"""A connector: a CSV file of assets, as tools."""

import csv
from pathlib import Path
from typing import Any

from pydantic import BaseModel

import epicd

_ONE_ADDRESS = {
    "type": "object",
    "properties": {"ip": {"type": "string", "description": "The asset's IP address"}},
    "required": ["ip"],
    "additionalProperties": False,
}


class Settings(BaseModel):
    assets: Path  # CSV, with a column "ip"
    quarantine: Path  # one address per line, for the firewall to read


def tools(settings: Settings) -> list[epicd.Tool]:
    def get_asset(arguments: dict[str, Any]) -> dict[str, str]:
        with settings.assets.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                if row["ip"] == arguments["ip"]:
                    return row
        raise epicd.ToolError(f"no asset has the address {arguments['ip']}")

    def quarantine_asset(arguments: dict[str, Any]) -> str:
        address = get_asset(arguments)["ip"]
        with settings.quarantine.open("a") as file:
            print(address, file=file)
        return f"{address} is listed for quarantine"

    return [
        epicd.Tool(name="get_asset", description="Find an asset and its owner.", schema=_ONE_ADDRESS, run=get_asset),
        epicd.Tool(
            name="quarantine_asset",
            description="List an asset for quarantine.",
            schema=_ONE_ADDRESS,
            run=quarantine_asset,
            destructive=True,
        ),
    ]
