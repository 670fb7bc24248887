"""Derives a palette from a theme's accent and text colours."""

from dataclasses import dataclass
from typing import Self

from epicd.config.themes import Theme


@dataclass(frozen=True)
class Colors:
    accent: str
    text: str
    on_accent: str
    tint: str
    muted: str = "667085"
    line: str = "D0D5DD"
    shade: str = "F4F5F7"

    @classmethod
    def of(cls, theme: Theme) -> Self:
        red, green, blue = parts = bytes.fromhex(theme.accent)
        is_light = 0.299 * red + 0.587 * green + 0.114 * blue > 160
        tint = bytes(round(255 - (255 - part) * 0.07) for part in parts).hex().upper()
        return cls(theme.accent, theme.text, "000000" if is_light else "FFFFFF", tint)
