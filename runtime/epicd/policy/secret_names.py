"""Whether a field holds a secret, by the words of its name and the look of its value."""

import re
from enum import Enum, auto
from functools import lru_cache

from epicd.domain.names import words, wordset
from epicd.policy.field_context import DECLARED_SECRET
from epicd.policy.vocabulary import GRAMMAR

# Every name that `_sort_of` accepts contains one of these.
HINT = (
    r"pass|pw|psk|pin|otp|secret|token|cred|auth|cookie|key|sess|sid|jwt|bearer|hook|community|codes?\b|mnemonic"
    r"|pat\b|seed|srf|assertion|verifier|plaintext|saml"
)


class _Sort(Enum):
    PASSWORD = auto()  # any value, since a person chose it
    TOKEN = auto()  # a long value
    RANDOM = auto()  # the name only suggests a secret, so the value must look like one
    OPAQUE = auto()  # the name also fits an identifier, so the value must be long and random too
    GENERATED = auto()  # the name usually holds an identifier, so the value must also have letters of both cases
    PIN = auto()
    WEBHOOK = auto()


_CERTAIN = (_Sort.PASSWORD, _Sort.TOKEN, _Sort.WEBHOOK)
_PASSWORD = re.compile(
    r"(?!nopass|(?:ch|ht|g)passwd)\w*(?:passwor[dt]|passwd|passphrase|passcode|secret)|(?!old)\w*pwd|pw|psk"
    r"|(?!by|com|encom|sur|over|under|tres|low|high|band|multi|ask|last|x)\w*pass"
    r"|(?:bind|root)pw|masterauth|mnemonic|authorization|(?:api|access|secret|private|signing|account|auth)key"
)
_TOKEN = re.compile(r"(?!skip|next|page|sync|delta)\w*token|credential|cred|cookie|jwt|bearer|phpsessid|jsessionid")
_SECRET_KEYS = wordset("api access secret private signing account encryption master shared preshared auth hmac priv")
_RANDOM_KEYS = wordset(
    "client app application license licence subscription routing integration session service tls ssl ssh admin deploy "
    "consumer crypto aes cipher storage function write ingest unseal recovery sas gpg webhook jwt"
)
_PLAIN_KEYS = wordset("public pub foreign partition sort range hash cache idempotency object host dedup row kms")
_GENERATED_NAMES = wordset("key sid pat seed csrf xsrf assertion verifier plaintext saml")
_REFERRING = wordset("existing pull mountable")  # these come before the name of a secret that is stored elsewhere
_DEDUPLICATING = wordset("client request change lock correlation")  # a UUID in such a token names a request
_SAME = wordset("value values string data base hash b base64 encoded pem hex text plain plaintext raw binary header")
_SAME |= wordset("confirm confirmation new old current content contents bytes material again val response")
_DESCRIBING = wordset(
    "id ids name names file files path paths dir directory folder url uri endpoint arn ref reference count counts "
    "length len size min max minimum maximum policy type types kind method methods mode expires expiry expiration "
    "expired at on time date timestamp age ttl lifetime timeout enabled required set changed change reset last status "
    "state version description title user username login email owner provider source scope scopes issuer audience "
    "algorithm alg format prefix suffix hint prompt field label labels fingerprint thumbprint rate ratio usage limit "
    "used created updated modified by error errors message reason result region domain host port namespace metadata "
    "env helper command cmd stdin store manager server role group account client tenant project number authentication "
    "attempts failures strength complexity history days location annotations tags uid guid uuid sha accessor serial "
    "pattern regex class backend engine template schema action resource decision event url level category subject"
)
_COUNTING = wordset(
    "failed failing total num count max min invalid weak expired bad wrong leaked reused exposed n accepted"
)
_PAGING = wordset(
    "page paging pagination next prev previous continuation continue cursor sync marker resume scroll skip delta "
    "idempotency after before offset starting forward backward start end last more resumption sequence bookmark"
)
_BEFORE_AN_IDENTIFIER = (_DESCRIBING | _PAGING | {"for", "of", "from", "in"}) - {"login"}
_VERDICTS = wordset(
    "denied deny allowed allow granted permitted refused rejected accepted approved authorized unauthorized forbidden "
    "ok pass passed fail failed failure success succeeded successful error valid invalid expired revoked locked "
    "required requisite sufficient optional enabled disabled yes no on off true false none null nil undefined unknown "
    "all any missing present absent set unset empty pending active inactive n/a not changed unchanged rotated reset "
    "incorrect wrong weak strong skipped blocked never always default hidden redacted masked configured compromised "
    "prohibit-password without-password compliant noncompliant non-compliant mismatch verified exposed leaked "
    "complete completed partial issued"
)
_WORDS = wordset(
    "user account str string bytes int bool boolean files compat password secret token authentication bearer basic "
    "a an the is are was must should will can to of for in if and or that this your you it be with from as "
    "expire something what whatever random too cannot like match"
)
_STATES = wordset("stale old blank correct safe secure short long problems issues spray tomorrow")
_REFERENCE = re.compile(
    r"\$\{[^{}]*+\}?|\$[A-Z_]{2}[A-Z\d_]*+|\$\(\w++\)?|\{\{.*+|<[\w -]++>|%s|%\w++%"
    r"|\$\w++(?:/|::).*+|[*•.#-]++|[xX]{3,}+|[|>][+-]?"
    r"|(?:AKIA|ASIA)[0-9A-Z]{16}|SHA256:[\w+/]++|arn:aws[\w-]*+:.*+|alias/[\w/-]++|(?i:not [a-z]++|\([a-z ]++\))"
    r"|(?:self|args|os|config|settings|var)\.[a-z_.]++"
    r"|\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.Z+-]++)?"
)
_NUMBER = re.compile(r"-?\d++(?:[.,]\d++)*+%?")
_NUMBERS = re.compile(r"\[[\d., ]*+\]")
_KEY_IDS = re.compile(r"""\[(?:\s*+["']?(?:AKIA|ASIA)[0-9A-Z]{16}["']?,?)++\s*+\]""")
_RECORD = re.compile(r"""\{\s*+(?:["'\\}]|[\w-]++ ?[:=]|$)|\[\s*+[\[{]""")
_SLUG = re.compile(r"(?:[A-Za-z][a-z]++[-_.])++(?:[a-z]++|v?\d++)(?:[-_.]\d++)*+")  # a name, such as deploy-key-2024
_PLAIN_WORD = re.compile(r"(?:(?:[A-Z]?[a-z]{1,15}+|[A-Z]{1,15}+)[_:,-]?){1,3}+\.?")
_PLACE = re.compile(r"(?:~|\.{0,2})/[a-z_.][\w.@+ -]*+(?:/[\w.@+ -]*+)*+|[A-Za-z]:\\.*+|\w++://.*+|/")
_NAME = r"(?:[a-z]++|[A-Z]++)(?:[-_./](?:[a-z]++|[A-Z]++|[a-z\d]{1,5}+)(?![A-Za-z\d]))*+"
_LIST_OF_NAMES = re.compile(rf"""\[(?:\s*+["']?{_NAME}["']?(?:,|(?=\s*+\])))++\s*+\]""")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_name(name: str) -> bool:
    return name == DECLARED_SECRET or _sort_of(name[-100:]) is not None


def names_chosen_secret(name: str) -> bool:
    """Whether a field of this name can hold a secret that does not look like one."""
    return is_name(name) and _sort_of(name[-100:]) not in (_Sort.OPAQUE, _Sort.GENERATED)


def is_cursor(name: str) -> bool:
    parts = words(name[-100:])
    return not _PAGING.isdisjoint(parts) and _sort_of(name[-100:]) is None


def is_ordinary(value: str) -> bool:
    """A verdict, an identifier, or a reference to a secret that is elsewhere."""
    return value.lower().rstrip(".,:!") in _VERDICTS or bool(_REFERENCE.fullmatch(value))


def is_prose(value: str) -> bool:
    """Whether text with no quotes goes on as a sentence or a declaration does, and gives no value."""
    first = value.partition(" ")[0]
    return first.lower().rstrip(".,:!") in _WORDS or is_ordinary(first)


def describes_password(phrase: str) -> bool:
    """As "policy", "spraying" and "recently changed" do after the word "password"."""
    said = phrase.lower().split()
    is_attribute = not _DESCRIBING.isdisjoint([said[-1], said[-1].removesuffix("s")]) or said[-1] in _STATES
    return is_attribute or said[-1].endswith(("ed", "ly", "ing", "tion", "day")) or not GRAMMAR.isdisjoint(said)


def is_random(value: str, shortest: int = 8) -> bool:
    if len(value) < shortest or " " in value or _PLACE.fullmatch(value) or not any(map(str.isalpha, value)):
        return False
    capitals = sum(map(str.isupper, value))
    return any(map(str.isdigit, value)) or (len(value) >= 16 and len(value) // 4 < capitals < len(value) * 3 // 4)


def is_generated(value: str, shortest: int = 20) -> bool:
    """Whether it changes between cases and digits more often than a name or a path does."""
    if not is_random(value, shortest) or "." in value or sum(map(str.isupper, value)) < 3 or value.isupper():
        return False
    parts = words(value[:200])
    return 3 * len(parts) >= sum(map(len, parts))


def announces_secret(before: str) -> bool:
    """Whether the words just before a generated value say that it is a secret, as "Your new token is" does."""
    said = words(before)
    if not said or said[-1] in _BEFORE_AN_IDENTIFIER:
        return False
    for distance, word in enumerate(reversed(said[-8:])):
        if word in ("id", "fingerprint", "sha", "rsa", "ed", "nistp"):
            return False
        if re.search("^(?:key|auth|login|hooks|integration)$|密码|密钥|令牌", word) or _sort_of(word) in _CERTAIN:
            qualifier = "".join(said[-distance - 2 : -distance - 1])
            is_near = distance < 3 or _sort_of(word) in _CERTAIN
            return is_near and qualifier not in _PAGING and qualifier not in _PLAIN_KEYS
    return False


def is_secret_field(name: str, value: str, parent: str = "") -> bool:
    """`parent` names the container: in `secrets`, `github` reads as `secrets_github`."""
    if name == DECLARED_SECRET:
        return not value.startswith(("{", "[{"))
    name, parent = name[-100:], parent[-100:]
    if (sort := _sort_of(name)) is None:
        sort, name = _within(parent, name), f"{parent}_{name}"
    elif sort is _Sort.TOKEN and words(name) == ("token",) and is_cursor(parent):
        return False
    if sort is None or is_ordinary(value) or _NUMBERS.fullmatch(value) or _KEY_IDS.fullmatch(value):
        return False
    parts = words(name)
    if _RECORD.match(value) and parts[-1] != "string":  # the fields inside have names of their own
        return name.lower().endswith(("password", "passwd")) and ('"value"' in value or ":" not in value)
    if parts[-1] in ("secrets", "keys") and _LIST_OF_NAMES.fullmatch(value):
        return False
    if sort is _Sort.GENERATED:
        return is_generated(value.partition(",")[0].strip("[]\"' "), 24 if parts == ("key",) else 20)
    if sort is _Sort.OPAQUE:
        return is_random(value, 16) and not (_SLUG.fullmatch(value) or _UUID.fullmatch(value))
    if sort is _Sort.PIN:
        return value.isdigit() and 4 <= len(value) <= 12
    if sort is _Sort.WEBHOOK:
        return value.startswith("http") and is_random(value.rstrip("/").rpartition("/")[2], 16)
    if _NUMBER.fullmatch(value):
        is_count = (parts[-1].endswith("s") and parts[-1] != "pass") or not _COUNTING.isdisjoint(parts)
        longest = 5 if parts[-1] == "pass" and len(parts) == 1 else 3
        return sort is _Sort.PASSWORD and not is_count and value.isdigit() and len(value) > longest
    if _PLACE.fullmatch(value) and (parts[-1] in ("pwd", "pass", "key", "credentials") or name == "PASSWD"):
        return False
    if parts[-1] == "authorization":
        return not _is_verdict(value)
    if sort is _Sort.TOKEN:
        if not _COUNTING.isdisjoint(parts) and not is_random(value):
            return False
        if _UUID.fullmatch(value.lower()) and not _DEDUPLICATING.isdisjoint(parts):
            return False
        is_cookie = parts[-1].startswith("cookie") and "=" in value
        return is_cookie or len(value) >= 16 or (len(parts) > 1 and is_random(value))
    is_identifier = _SLUG.fullmatch(value) or (_UUID.fullmatch(value) and "key" not in parts)
    return sort is _Sort.PASSWORD or (is_random(value) and not is_identifier)


def _is_verdict(phrase: str) -> bool:
    """Such as `denied by policy` or `NOT_AUTHORIZED`. A header's value is a key, or a scheme and a key."""
    pieces = phrase.split(" ")
    if len(pieces) == 2 and pieces[0].lower() in ("basic", "bearer", "token"):
        return is_ordinary(pieces[1])
    is_worded = all(map(_PLAIN_WORD.fullmatch, pieces))
    return is_worded and (len(pieces) != 2 or not _VERDICTS.isdisjoint(words(phrase)))


@lru_cache(maxsize=4096)
def _within(parent: str, name: str) -> _Sort | None:
    sort, parts = _sort_of(parent), words(name)
    if sort is None or not parts or parts[-1] in _DESCRIBING:
        return None
    if sort in (_Sort.OPAQUE, _Sort.GENERATED):
        return (_Sort.OPAQUE if words(parent) == ("keys",) else sort) if _SAME.issuperset(parts) else None
    is_collection = words(parent)[-1] in ("secrets", "passwords", "password", "keys", "tokens", "cookies")
    return sort if _SAME.issuperset(parts) or (is_collection and parts != ("key",)) else _Sort.RANDOM


@lru_cache(maxsize=4096)
def _sort_of(name: str) -> _Sort | None:
    """The last word that tells of a secret decides, unless the words after it only describe the secret."""
    parts = [part for part in words(name) if not part.isdigit()]
    if parts[-2:] in (["webhook", "url"], ["hook", "url"]) or parts[-1:] == ["webhook"]:
        return _Sort.WEBHOOK
    if parts[-2:] in (["session", "id"], ["primary", "key"], ["secondary", "key"], ["auth", "code"]):
        return _Sort.OPAQUE
    if parts[-1:] in (["session"], ["sessionid"]) or parts[-2:] == ["device", "code"]:
        return _Sort.GENERATED
    if parts[:1] and parts[0].endswith("s") and parts[1:2] in (["with"], ["without"]):  # users_without_password
        return None
    for index in reversed(range(len(parts))):
        before, after = parts[:index], parts[index + 1 :]
        if (sort := _of_word(parts[index], before, name.isupper())) is None:
            continue
        if (sort is _Sort.TOKEN and not _PAGING.isdisjoint(parts)) or before[-1:] in (["no"], ["has"], ["is"]):
            return None
        if _SAME.issuperset(after):
            return _Sort.GENERATED if before and before[-1] in _REFERRING else sort
        if sort is _Sort.GENERATED:
            continue
        if after[-1] in _DESCRIBING or parts[index] in ("pass", "auth", "pin", "pw", "community"):
            return None
        # DB_PASSWORD_PROD is a variable's name, and password_last_rotation is a record's field.
        return sort if name.isupper() and " " not in name and sort is _Sort.PASSWORD else _Sort.RANDOM
    return None


def _of_word(word: str, before: list[str], is_variable: bool) -> _Sort | None:
    one, previous = word if word.endswith("ss") else word.removesuffix("s"), before[-1] if before else ""
    if _PASSWORD.fullmatch(one) or (one == "key" and previous in _SECRET_KEYS):
        return _Sort.PASSWORD
    if _TOKEN.fullmatch(one):
        return _Sort.TOKEN
    if one in ("pin", "otp", "totp"):
        return _Sort.PIN
    if (previous, one) in (("recovery", "code"), ("backup", "code"), ("snmp", "community")):
        return _Sort.PASSWORD
    is_key = one == "key" and (previous in _RANDOM_KEYS or (is_variable and previous and previous not in _PLAIN_KEYS))
    if is_key or word == "auth":
        return _Sort.RANDOM
    return _Sort.GENERATED if one in _GENERATED_NAMES and previous not in _PLAIN_KEYS | _PAGING else None
