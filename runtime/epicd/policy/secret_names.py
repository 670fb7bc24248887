"""Decides whether a field holds a secret, from the words of its name and the form of its value."""

import re
from enum import Enum, auto
from functools import lru_cache

from epicd.config.references import SHORTEST_SECRET
from epicd.domain.names import words, wordset
from epicd.policy.field_context import DECLARED_SECRET
from epicd.policy.vocabulary import ACCOUNT_WORDS, GRAMMAR, vocabulary

# Every name that `_test_for` accepts contains one of these.
HINT = (
    r"pass|pw|psk|pin|otp|secret|token|cred|auth|cookie|key|sess|sid|jwt|bearer|hook|community|codes?\b|mnemonic"
    r"|pat\b|seed|srf|assertion|verifier|plaintext|saml"
)


class _ValueTest(Enum):
    PASSWORD = auto()  # any value, since a person chose it
    TOKEN = auto()  # a long value
    RANDOM = auto()  # the name only suggests a secret, so the value must look like one
    OPAQUE = auto()  # the name also fits an identifier, so the value must be long and random too
    GENERATED = auto()  # the name usually holds an identifier, so the value must also have letters of both cases
    PIN = auto()
    WEBHOOK = auto()


_CERTAIN = (_ValueTest.PASSWORD, _ValueTest.TOKEN, _ValueTest.WEBHOOK)
_PASSWORD = re.compile(
    r"(?!nopass|(?:ch|ht|g)passwd)\w*(?:passwor[dt]|passwd|passphrase|passcode|secret)|(?!old)\w*pwd|pw|psk"
    r"|(?!by|com|encom|sur|over|under|tres|low|high|band|multi|ask|last|x)\w*pass"
    r"|(?:bind|root)pw|masterauth|authtok|mnemonic|authorization|(?:api|access|secret|private|signing|account|auth)key"
)
_TOKEN = re.compile(r"(?!skip|next|page|sync|delta)\w*token|credential|cred|cookie|jwt|bearer|phpsessid|jsessionid")
_SECRET_KEYS = wordset("api access secret private signing account encryption master shared preshared auth hmac priv")
_SECRET_KEYS |= wordset(
    "md md5 isakmp ike ipsec radius tacacs bgp ospf wpa wep wifi wlan"
)  # a person chooses the key of these protocols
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
    "complete completed partial issued detected found enrolled reused breached cracked guessed stale unused "
    "on_create expiring suspended deleted removed updated created stored encrypted hashed managed "
    "unavailable unsupported"
)
_WORDS = wordset(
    "user account str string bytes int bool boolean files compat password secret token authentication bearer basic "
    "a an the is are was must should will can to of for in if and or that this your you it be with from as "
    "expire something what whatever random too cannot like match"
)
_DEFAULT_PASSWORDS = wordset(
    "postgres oracle mongodb elastic grafana jenkins tomcat splunk ubuntu debian centos windows vagrant docker "
    "system public private localhost"
)
_STATES = wordset("stale old blank correct safe secure short long problems issues spray tomorrow")
_REFERENCE = re.compile(
    r"\$\{\{.*+|\$\{[^{}]*+\}?|\$[A-Z_]{2}[A-Z\d_]*+|\$\(\w++\)?|\{\{.*+|<[\w -]++>"
    r"|%s|%\w++%"
    r"|\$\w++(?:/|::).*+|[*•.#-]++|[xX]{3,}+|[|>][+-]?"
    r"|(?:AKIA|ASIA)[0-9A-Z]{16}|SHA256:[\w+/]++|arn:aws[\w-]*+:.*+|alias/[\w/-]++|(?i:not [a-z]++|\([a-z ]++\)?)"
    r"|(?:self|args|os|config|settings|var)\.[a-z_.]++"
    r"|(?:CVE-\d{4}|CWE)-\d++|T\d{4}(?:\.\d{3})?|(?i:(?:hmac-?|scram-|pbkdf2[_-])?(?:sha|aes)-?(?:1|128|256|384|512)"
    r"|pbkdf2|argon2i?d?|base64|ntlmv2|mschapv2|oauth2|ed25519|wpa[23]-?(?:psk|eap|sae))"
    r"|\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.Z+-]++)?"
)
_NUMBER = re.compile(r"-?\d++(?:[.,]\d++)*+%?")
_NUMBERS = re.compile(r"\[[\d., ]*+\]")
_KEY_IDS = re.compile(r"""\[(?:\s*+["']?(?:AKIA|ASIA)[0-9A-Z]{16}["']?,?)++\s*+\]""")
_RECORD = re.compile(r"""\{\s*+(?:["'\\}]|[\w-]++ ?[:=]|$)|\[\s*+[\[{]""")
_SLUG = re.compile(r"(?:[A-Za-z][a-z]++[-_.])++(?:[a-z]++|v?\d++)(?:[-_.]\d++)*+")  # a name, such as deploy-key-2024
_MODULE = re.compile(r"[a-z][a-z_-]++\(")  # as in `auth: passwd-file(ann,192.0.2.1)`
_PLAIN_WORD = re.compile(r"(?:(?:[A-Z]?[a-z]{1,15}+|[A-Z]{1,15}+)[_:,-]?){1,3}+\.?")
_PLACE = re.compile(r"(?:~|\.{0,2})/[a-z_.][\w.@+ -]*+(?:/[\w.@+ -]*+)*+|[A-Za-z]:\\.*+|\w++://.*+|/")
_NAME = r"(?:[a-z]++|[A-Z]++)(?:[-_./](?:[a-z]++|[A-Z]++|[a-z\d]{1,5}+)(?![A-Za-z\d]))*+"
_LIST_OF_NAMES = re.compile(rf"""\[(?:\s*+["']?{_NAME}["']?(?:,|(?=\s*+\])))++\s*+\]""")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_name(name: str) -> bool:
    return name == DECLARED_SECRET or _test_for(name[-100:]) is not None


def names_chosen_secret(name: str) -> bool:
    """Whether a field of this name can hold a secret that does not look like one."""
    return is_name(name) and _test_for(name[-100:]) not in (_ValueTest.OPAQUE, _ValueTest.GENERATED)


def is_cursor(name: str) -> bool:
    parts = words(name[-100:])
    return not _PAGING.isdisjoint(parts) and _test_for(name[-100:]) is None


def is_ordinary(value: str) -> bool:
    """A verdict, an identifier, or a reference to a secret that is elsewhere."""
    return value.lower().rstrip(".,:!") in _VERDICTS or bool(_REFERENCE.fullmatch(value))


def is_prose(value: str) -> bool:
    """Whether unquoted text continues a sentence or a declaration, and so is no value."""
    first = value.partition(" ")[0]
    return first.lower().rstrip(".,:!") in _WORDS or is_ordinary(first)


def describes_password(phrase: str) -> bool:
    """Whether words after "password" describe it, as "policy" and "recently changed" do."""
    parts = phrase.lower().split()
    is_attribute = not _DESCRIBING.isdisjoint([parts[-1], parts[-1].removesuffix("s")]) or parts[-1] in _STATES
    return is_attribute or parts[-1].endswith(("ed", "ly", "ing", "tion", "day")) or not GRAMMAR.isdisjoint(parts)


def is_account(word: str) -> bool:
    """False for the second word of "passwd for ann" and of "passwd file changes"."""
    return not is_prose(word) and (word.lower() in ACCOUNT_WORDS or word.lower() not in vocabulary().ordinary)


def is_common(secret: str) -> bool:
    """Whether a secret also occurs by chance in most data: it is short, or a usual account, field, state or product."""
    word = secret.lower()
    lists = (ACCOUNT_WORDS, _DEFAULT_PASSWORDS, _DESCRIBING, _VERDICTS, _WORDS)
    is_short = len(secret) < (SHORTEST_SECRET if secret.isalpha() or secret.isdigit() else 4)
    return is_short or any(word in listed for listed in lists)


def is_word(secret: str) -> bool:
    """Whether a secret is short, common or in the dictionary."""
    return (
        len(secret) < SHORTEST_SECRET
        or is_common(secret)
        or (secret.isalpha() and secret.lower() in vocabulary().ordinary)
    )


def is_random(value: str, shortest: int = 8) -> bool:
    if len(value) < shortest or " " in value or _PLACE.fullmatch(value) or not any(map(str.isalpha, value)):
        return False
    capitals = sum(map(str.isupper, value))
    return any(map(str.isdigit, value)) or (len(value) >= 16 and len(value) // 4 < capitals < len(value) * 3 // 4)


def is_chosen(value: str) -> bool:
    """Whether the value meets the usual rules for a password: 8 characters, with both cases and a digit."""
    has_each = all(any(map(test, value)) for test in (str.isupper, str.islower, str.isdigit))
    return has_each and is_random(value) and not is_ordinary(value)


def names_password(name: str) -> bool:
    """Whether a value after this name, with only a space between, is the secret itself and not the secret's name."""
    parts = words(name[-100:])
    is_shared_key = parts[-1:] == ("key",) and len(parts) > 1
    return _test_for(name[-100:]) is _ValueTest.PASSWORD and (is_shared_key or "pass" in name.lower())


def is_generated(value: str, shortest: int = 20) -> bool:
    """Whether the value switches between cases and digits more often than a name would, or has few vowels."""
    if not is_random(value, shortest) or "." in value or sum(map(str.isupper, value)) < 3 or value.isupper():
        return False
    letters = "".join(parts := words(value[:200]))
    return 3.5 * len(parts) >= len(letters) or 4 * sum(map(letters.count, "aeiou")) < len(letters)


def announces_secret(before: str) -> bool:
    """Whether the words just before a generated value say that it is a secret, as "Your new token is" does."""
    parts = words(before)
    if not parts or parts[-1] in _BEFORE_AN_IDENTIFIER:
        return False
    for distance, word in enumerate(reversed(parts[-8:])):
        if word in ("id", "fingerprint", "sha", "rsa", "ed", "nistp"):
            return False
        if re.search("^(?:key|auth|login|hooks|integration)$|密码|密钥|令牌", word) or _test_for(word) in _CERTAIN:
            qualifier = "".join(parts[-distance - 2 : -distance - 1])
            is_near = distance < 3 or _test_for(word) in _CERTAIN
            return is_near and qualifier not in _PAGING and qualifier not in _PLAIN_KEYS
    return False


def is_secret_field(name: str, value: str, parent: str = "") -> bool:
    """`parent` names the container: in `secrets`, `github` reads as `secrets_github`."""
    if name == DECLARED_SECRET:
        return not value.startswith(("{", "[{"))
    name, parent = name[-100:], parent[-100:]
    if (test := _test_for(name)) is None:
        test, name = _test_in_container(parent, name), f"{parent}_{name}"
    elif test is _ValueTest.TOKEN and words(name) == ("token",) and is_cursor(parent):
        return False
    if test is None or is_ordinary(value) or _NUMBERS.fullmatch(value) or _KEY_IDS.fullmatch(value):
        return False
    parts = words(name)
    if _RECORD.match(value) and parts[-1] != "string":  # the fields inside have names of their own
        return name.lower().endswith(("password", "passwd")) and ('"value"' in value or ":" not in value)
    if parts[-1] in ("secrets", "keys") and _LIST_OF_NAMES.fullmatch(value):
        return False
    if test is _ValueTest.GENERATED:
        return is_generated(value.partition(",")[0].strip("[]\"' "), 24 if parts == ("key",) else 20)
    if test is _ValueTest.OPAQUE:
        return is_random(value, 16) and not (_SLUG.fullmatch(value) or _UUID.fullmatch(value))
    if test is _ValueTest.PIN:
        return value.isdigit() and 4 <= len(value) <= 12
    if test is _ValueTest.WEBHOOK:
        return value.startswith("http") and is_random(value.rstrip("/").rpartition("/")[2], 16)
    is_count = (parts[-1].endswith("s") and not parts[-1].endswith("pass")) or not _COUNTING.isdisjoint(parts)
    if _NUMBER.fullmatch(value.partition(" ")[0] if is_count else value):  # a count may have a unit
        longest = 5 if parts[-1] == "pass" and len(parts) == 1 else 3
        return test is _ValueTest.PASSWORD and not is_count and value.isdigit() and len(value) > longest
    if _PLACE.fullmatch(value) and (parts[-1] in ("pwd", "pass", "key", "credentials") or name == "PASSWD"):
        return False
    if parts[-1] == "authorization":
        return not _is_verdict(value)
    if test is _ValueTest.TOKEN:
        if not _COUNTING.isdisjoint(parts) and not is_random(value):
            return False
        if _UUID.fullmatch(value.lower()) and not _DEDUPLICATING.isdisjoint(parts):
            return False
        is_cookie = parts[-1].startswith("cookie") and "=" in value
        is_qualified = len(parts) > 1 or name.startswith("-")
        return is_cookie or len(value) >= 16 or (is_random(value) if is_qualified else is_chosen(value))
    is_identifier = _SLUG.fullmatch(value) or _MODULE.match(value) or (_UUID.fullmatch(value) and "key" not in parts)
    return test is _ValueTest.PASSWORD or (is_random(value) and not is_identifier)


def _is_verdict(phrase: str) -> bool:
    """True for `denied by policy` or `NOT_AUTHORIZED`, false for a key with or without a scheme."""
    pieces = phrase.split(" ")
    if len(pieces) == 2 and pieces[0].lower() in ("basic", "bearer", "token"):
        return is_ordinary(pieces[1])
    is_worded = all(map(_PLAIN_WORD.fullmatch, pieces))
    return is_worded and (len(pieces) != 2 or not _VERDICTS.isdisjoint(words(phrase)))


@lru_cache(maxsize=4096)
def _test_in_container(parent: str, name: str) -> _ValueTest | None:
    test, parts = _test_for(parent), words(name)
    if test is None or not parts or parts[-1] in _DESCRIBING:
        return None
    if test in (_ValueTest.OPAQUE, _ValueTest.GENERATED):
        return (_ValueTest.OPAQUE if words(parent) == ("keys",) else test) if _SAME.issuperset(parts) else None
    is_collection = words(parent)[-1] in ("secrets", "passwords", "password", "keys", "tokens", "cookies")
    return test if _SAME.issuperset(parts) or (is_collection and parts != ("key",)) else _ValueTest.RANDOM


@lru_cache(maxsize=4096)
def _test_for(name: str) -> _ValueTest | None:
    """The last word that suggests a secret decides, unless later words only describe the secret."""
    parts = [part for part in words(name) if not part.isdigit()]
    if parts[-2:] in (["webhook", "url"], ["hook", "url"]) or parts[-1:] == ["webhook"]:
        return _ValueTest.WEBHOOK
    if parts[-2:] in (["session", "id"], ["primary", "key"], ["secondary", "key"], ["auth", "code"]):
        return _ValueTest.OPAQUE
    if parts[-1:] in (["session"], ["sessionid"]) or parts[-2:] == ["device", "code"]:
        return _ValueTest.GENERATED
    if parts[:1] and parts[0].endswith("s") and parts[1:2] in (["with"], ["without"]):  # users_without_password
        return None
    for index in reversed(range(len(parts))):
        before, after = parts[:index], parts[index + 1 :]
        if (test := _test_for_word(parts[index], before, name.isupper())) is None:
            continue
        if (test is _ValueTest.TOKEN and not _PAGING.isdisjoint(parts)) or before[-1:] in (["no"], ["has"], ["is"]):
            return None
        if _SAME.issuperset(after):
            return _ValueTest.GENERATED if before and before[-1] in _REFERRING else test
        if test is _ValueTest.GENERATED:
            continue
        if after[-1] in _DESCRIBING or parts[index] in ("pass", "auth", "pin", "pw", "community"):
            return None
        # DB_PASSWORD_PROD is a variable's name, and password_last_rotation is a record's field.
        return test if name.isupper() and " " not in name and test is _ValueTest.PASSWORD else _ValueTest.RANDOM
    return None


def _test_for_word(word: str, before: list[str], is_variable: bool) -> _ValueTest | None:
    one, previous = word if word.endswith("ss") else word.removesuffix("s"), before[-1] if before else ""
    if _PASSWORD.fullmatch(one) or (one == "key" and previous in _SECRET_KEYS):
        return _ValueTest.PASSWORD
    if _TOKEN.fullmatch(one):
        return _ValueTest.TOKEN
    if one in ("pin", "otp", "totp"):
        return _ValueTest.PIN
    if (previous, one) in (("recovery", "code"), ("backup", "code"), ("snmp", "community")):
        return _ValueTest.PASSWORD
    is_key = one == "key" and (previous in _RANDOM_KEYS or (is_variable and previous and previous not in _PLAIN_KEYS))
    if is_key or word == "auth":
        return _ValueTest.RANDOM
    return _ValueTest.GENERATED if one in _GENERATED_NAMES and previous not in _PLAIN_KEYS | _PAGING else None
