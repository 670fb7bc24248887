"""Places where programs and people put a password with no field around it.

Each place may also hold a name, so the value must look like a password. The patterns are RE2's.
"""

import re

from epicd.domain.tabular import Span
from epicd.policy import secret_names

_QUOTE = r"(?:\\*[\x22'`])"
_WORD = r"[^\s\x22'`\\,;()<>\[\]{}|]"
_VALUE = rf"{_QUOTE}?({_WORD}*[\d!#$%^&*+@](?:{_WORD}*[^\s\x22'`\\,;()<>\[\]{{}}|.:])?)"
_END = rf"{_QUOTE}?[.;]?[ \t\r]*(?m:$)"
_ACCOUNT = rf"{_QUOTE}?((?:/Users/)?[A-Za-z_][\w.@\\$-]*){_QUOTE}?"
_TEXT = rf"{_QUOTE}[^\x22'\n]*{_QUOTE}"
_ARGUMENT = rf"(?:{_TEXT}|\w+), *"
_PAIR = rf"{_ACCOUNT}[:/]{_VALUE}"
_SETS_PASSWORD = r"(?i:\b(?:\w*passwd|\w+_passphrase|(?:set|change|reset)[ _-]?password|add[_-]user|net user))"
_NOUN = r"(?:password|passphrase|passcode|passwort|kennwort|contraseña|senha|mot de passe)"
_WHOSE = "your|the|new|initial|temporary|generated|default|admin|root|user|db|smtp|mail|auth|bind"
_KEY = r"\b(?:psk|pre-?shared-?key|key-string|key content)"
_NAME = rf"(?i:{_NOUN}|(?:{_WHOSE})[_.-]?pass|\w[_.-](?:passwd|pwd?)|_secret|{_KEY})"
_HEADING = rf"(?im:^\W*(?:(?:{_WHOSE}) )*{_NOUN}(?: (?:for|of|to|is|was|has)\b[^\n:]*)?:)"
_TYPE = r"(?i:reg_sz|string|text|ascii(?:-text)?|plain(?:text)?|clear(?:text)?|simple|cipher|value|local|remote|[07])"
_LOGIN = r"(?i:log_?[io]n|auth(?:enticat(?:e|ion))?|bind(?:_s)?|credentials?(?:provider)?|sign_?in)"
_NETWORK = r"(?i:tacacs|radius|ospf|bgp|isis|ntp|snmp|isakmp|ipsec|standby|vrrp|hsrp|wpa|wlan|wifi|authentication-key)"

PLACES = [
    # After its name, with only spaces, quotes or a type between: `setenv PGPASSWORD X`, `Password REG_SZ X`.
    rf"{_NAME}{_QUOTE}?(?:[ \t]+:)?(?:[ \t]+{_TYPE}){{0,2}}[ \t]+{_VALUE}",
    rf"{_NAME}\({_QUOTE}{_VALUE}",  # setPassword("X")
    rf"{_NAME}{_QUOTE}?(?:[ \t]*[=:][ \t]*(?:{_TEXT}|\S+))?[ \t]*(?:->|→)[ \t]*{_VALUE}",  # a change
    rf"{_NAME}{_QUOTE} *\{{[^{{}}]*?\b(?:default|value) *= *{_QUOTE}{_VALUE}",  # a block that is named for it
    rf"(?:{_HEADING}|{_NAME}{_QUOTE}\r?\n)[ \t]*\r?\n\s*{_VALUE}{_END}",  # also a part of a form
    rf"(?i:{_NOUN}\b[^\n:.]*? (?:set|reset|changed|updated|rotated) to:?) {_VALUE}",
    # The last argument of a login, after the user.
    rf"{_LOGIN}\((?:{_ARGUMENT})+{_QUOTE}{_VALUE}{_QUOTE}[.)]",
    rf"(?i:connect(?:ion)?)\((?:{_ARGUMENT}){{2}}{_QUOTE}{_VALUE}",  # after the server and the user
    rf"(?i:\bnet use \S[^\n]*?/user:)\S+ {_VALUE}",
    rf"(?i:\bnet use \S[^\n]*?) {_VALUE}{_QUOTE}? /(?i:user):",
    rf"(?:\bAUTH|\bvault login){_QUOTE}? {_VALUE}{_END}",
    rf"(?m:^|:\d+[ \t]+)[\w.+-]+@[\w.-]+:{_VALUE}{_END}",  # a list of logins
    rf"\[\+\] [\w.-]+\\+[\w.$-]+:{_VALUE}",  # a scanner's successful login
    rf"\bACL SETUSER [^\n]*? >{_VALUE}",
    rf"{_NAME}\??: ?&?\w+\?? = {_QUOTE}{_VALUE}",  # a declaration with a type
    rf"\bcreateUser \S+ (?:MD5|SHA\S*) {_VALUE}",
    # A network device's shared key.
    rf"{_NETWORK}[^\n:]*? (?:key|secret|md5|sha|community|authentication)(?: {_TYPE})? {_VALUE}",
    rf"\bsnmp[^\n]*? priv (?:aes|3?des)(?: \d+)? {_VALUE}",
]
AFTER_AN_ACCOUNT = [
    rf"(?i:{_NOUN} (?:for|of)) (?:\S+ ){{0,3}}?{_ACCOUNT}:[ \t]+{_VALUE}{_END}",
    rf"\b(?:AUTH|LOGIN){_QUOTE}? {_ACCOUNT} {_VALUE}{_END}",
    rf"(?i:\b(?:log|sign)[ -]?[io]n (?:\S+ ){{0,3}}?(?:as|with) ){_ACCOUNT} (?:with|using|and|/) {_VALUE}",
    rf"(?i:\b(?:auth|login|logon|credentials?|creds|chpasswd)\b)(?:\W+(?:is|are|as|with|attempt|list))?[\s\[(|:=]+{_PAIR}",
    rf"{_SETS_PASSWORD} (?:-\S+ )*{_ACCOUNT} {_VALUE}{_END}",
]

_NO_PASSWORD = re.compile(
    r"(?i)[-/~.%].*|.*(?:[/=]|::).*|[\w.+-]+@[\w.-]+\.[a-z]+|[\w-]+(?:\.[\w-]+)*\.[a-z]{2,6}|[\w.-]+:\d+"
    r"|[a-z]+(?:[-_.][a-z]+)*[-_.]v?[\d.]+|v?\d[\d.:_-]*[a-z]{0,5}|0x[\da-f]+"
)
_ACTS_ON_AN_ACCOUNT = re.compile(
    r"(?im)(?:^|[.,:;!?\x22'(]|\b(?:please|then|and|to|you|now|i)) *+"
    r"\b(?:reset|change|rotate|expire|unlock|revoke|clear|check|forgot(?:ten)?|lost)"
    r"(?: (?:the|a|user|account|login|local|domain|ad|ldap|sso|vpn|email|windows|okta)\b)*+"
    rf"[ _-](?:{_NOUN}|passwd|pwd?) ++\Z"
)
_OWNER_FOLLOWS = re.compile(r"(?i) (?:for|of) ")
_USER_NAME = re.compile(r"[a-z][a-z._-]*\d+[a-z]?|[A-Z][A-Z._-]*\d+|[a-z\d._-]+@[a-z][a-z.-]+|[\w-]+\$")


def names_an_account(text: str, span: Span) -> bool:
    """True for the last word of "reset password jsmith2024", which says whose password it is."""
    start, end = span
    is_name = _USER_NAME.fullmatch(text, start, end) and not _OWNER_FOLLOWS.match(text, end)
    return bool(is_name and _ACTS_ON_AN_ACCOUNT.search(text, max(start - 80, 0), start))


def looks_like_password(value: str) -> bool:
    """Letters with a digit or a symbol, in no form that a host, a file or a version has."""
    is_mixed = any(map(str.isalpha, value)) and any(one.isdigit() or one in "!#$%^&*+@" for one in value.rstrip("!"))
    return (
        6 <= len(value) <= 200 and is_mixed and not (secret_names.is_ordinary(value) or _NO_PASSWORD.fullmatch(value))
    )


def is_login(account: str, value: str) -> bool:
    """False where the word in the account's place is a verdict or a label, as in `LOGIN FAILED user123`."""
    is_label = secret_names.is_prose(account) or secret_names.describes_password(account)
    return (account == "default" or not is_label) and looks_like_password(value)
