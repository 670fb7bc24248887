"""Keeps a server's credentials and tokens out of what it returns, since an API may echo them."""

from collections.abc import Iterable
from html import escape
from json import dumps
from urllib.parse import quote, quote_plus

from epicd.config.references import SHORTEST_SECRET
from epicd.domain.text import secret_marker

_REMEMBERED = 200


class Secrets:
    def __init__(self, configured: Iterable[str], numbers: dict[str, int] | None = None) -> None:
        """`numbers` is that of another instance which hides secrets in the same texts."""
        self._configured = list(configured)
        self._learnt: dict[str, None] = {}
        self.numbers = {} if numbers is None else numbers  # of the secrets that have been echoed
        self._forms = self._encoded_forms()

    def knows(self, secret: str) -> bool:
        return secret in self._learnt

    def learn(self, secret: str) -> None:
        if secret not in self._learnt:
            self._learnt = dict.fromkeys([*self._learnt, secret][-_REMEMBERED:])
            self._forms = self._encoded_forms()

    def hide(self, text: str) -> str:
        for form, secret in self._forms:
            if form in text:
                text = text.replace(form, secret_marker(self.numbers.setdefault(secret, len(self.numbers) + 1)))
        return text

    def _encoded_forms(self) -> list[tuple[str, str]]:
        """Each form with its secret, the longest first."""
        forms = {
            form: one
            for one in (*self._configured, *self._learnt)
            if len(one) >= SHORTEST_SECRET
            for form in (one, quote(one, safe=""), quote_plus(one), escape(one), dumps(one)[1:-1])
        }
        return sorted(forms.items(), key=lambda pair: -len(pair[0]))
