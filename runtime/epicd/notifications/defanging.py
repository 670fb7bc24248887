"""Spoils web addresses as analysts do, since mail and phone apps turn any that they see into a link."""

import re

_URL = re.compile(r"(?<=[a-z0-9]):\\?/\\?/[^\s/?#\"]*|\b(?:mailto|tel|sms):(?=\S)", re.IGNORECASE)
_URL_WITHOUT_SCHEME = re.compile(r"\bwww\.[\w.-]+|(?<![\w.-])[\w.-]+\.[^\W\d_]{2,}(?=(?::\d+)?[/?#])", re.IGNORECASE)
_DOT_IN_A_NAME = re.compile(r"(?<=[\w-])\.(?=[^\W\d_]{2})")


def defang_urls(text: str) -> str:
    """Leaves a bare host name or IP address as it is, since an approver needs to read and copy an argument."""
    text = _URL.sub(lambda url: _bracket_dots(url).replace(":", "[:]", 1), text)
    return _URL_WITHOUT_SCHEME.sub(_bracket_dots, text)


def defang_hosts(text: str) -> str:
    """Also spoils bare host names, for text that anyone may have written."""
    return _DOT_IN_A_NAME.sub("[.]", defang_urls(text))


def _bracket_dots(found: re.Match[str]) -> str:
    return found[0].replace("[.]", ".").replace(".", "[.]")
