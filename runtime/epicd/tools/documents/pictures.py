"""Computes the display size of a picture, in points."""

from io import BytesIO

from PIL import Image

from epicd.domain.errors import InvalidError

_LOGO = (170, 40)


def natural_size(data: bytes, what: str) -> tuple[float, float]:
    """One point for each pixel."""
    try:
        with Image.open(BytesIO(data), formats=("PNG", "JPEG")) as picture:
            picture.load()
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise InvalidError(f"{what} cannot be read; save it again as a PNG or a JPEG") from None
    return picture.size


def scale_to_fit(size: tuple[float, float], widest: float, tallest: float, *, most: float = 1) -> tuple[float, float]:
    scale = min(widest / size[0], tallest / size[1], most)
    return size[0] * scale, size[1] * scale


def logo_size(logo: bytes) -> tuple[float, float]:
    return scale_to_fit(natural_size(logo, "the theme's logo"), *_LOGO, most=max(_LOGO))
