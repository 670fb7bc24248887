"""What a tool's name says that it does. Doubt counts as a further action: a held read costs less than a free change."""

from collections.abc import Sequence

READ_VERBS = frozenset(
    "get list read search find query lookup look show describe count check view inspect status".split()
)
# These claim to read as well, but too often reach outside or start work for the name alone to make the risk low.
READ_LIKE_VERBS = READ_VERBS | frozenset(
    "fetch retrieve load browse download preview peek display print dump tail head cat ls grep diff compare select "
    "enumerate analyze analyse summarize summarise explain examine verify validate calculate compute estimate locate "
    "recall review watch monitor poll info stat stats is has".split()
)
DESTRUCTIVE_VERBS = frozenset(
    "delete remove destroy drop purge wipe erase truncate kill terminate stop shutdown reboot reset revoke "
    "disable suspend lock block ban isolate quarantine contain".split()
)

_JOINERS = frozenset("and or then plus also else".split())
# Beside a word of reading these name a thing, as in `get_release`. Beside another change they are a second change.
_NOUNS_IN_A_READ = frozenset("block ban quarantine release lift end off bypass exempt allow deny run reverse".split())
# These name a thing only next to a word that shows it, as in `get_sync_status` and `get_last_update`.
_NOUNS_IN_A_PHRASE = frozenset(
    "update set reset restart reboot shutdown deploy install sync import upload refresh upgrade push merge transfer "
    "restore start stop lock launch rollback refund edit patch".split()
)
_AFTER_A_NOUN = frozenset(
    "status progress history time date info details log logs request requests jobs tasks events keys members".split()
)
_BEFORE_A_NOUN = frozenset("last latest next rule data result reference change replica".split())
_VERBS = (
    DESTRUCTIVE_VERBS
    | _NOUNS_IN_A_READ
    | _NOUNS_IN_A_PHRASE
    | frozenset(
        """ack acknowledge acquire activate add append apply approve assign attach cancel clean cleanup clear close
        consume create deactivate decrement del dequeue detach disconnect discard dismiss enable enqueue ensure evict
        exec execute expire flush freeze generate grant increment insert invalidate make mark migrate modify move mute
        notify overwrite pause pay pop prepend provision prune publish put rebuild reconnect reindex reject rename renew
        reopen repair replace resume retry revert rm rotate save send shred submit subscribe toggle trim undo unlink
        upsert write""".split()
    )
)
_THINGS = frozenset(
    """host endpoint device machine computer agent node server vm instance container pod network ip address domain url
    user account member role group file email mail message item asset edr name id type size status metadata content
    version""".split()
)


def is_only_action(name: Sequence[str], start: int, end: int) -> bool:
    """Whether `name[start:end]` is all that the tool does. Only things may stand before it, as in `host_isolate`."""
    reads = name[start] in READ_LIKE_VERBS
    return _THINGS.issuperset(name[:start]) and not any(_acts(name, at, end, reads) for at in range(end, len(name)))


def _acts(name: Sequence[str], at: int, first: int, in_a_read: bool) -> bool:
    word, following = name[at], "".join(name[at + 1 : at + 2])
    if word in ("in", "out") and name[at - 1] == "check":
        return True
    if word in _JOINERS:
        # No list holds every verb, so what is joined on must be seen to be a thing: `list_users_and_groups`.
        is_plural = following.endswith("s") and not following.endswith("ss") and following[:-1] not in DESTRUCTIVE_VERBS
        return at == first or word not in ("and", "or") or not (is_plural or following in _THINGS)
    if in_a_read and word in _NOUNS_IN_A_READ:
        return False
    if in_a_read and word in _NOUNS_IN_A_PHRASE:
        return following not in _AFTER_A_NOUN and name[at - 1] not in _BEFORE_A_NOUN
    return word in _VERBS or (word.startswith(("un", "re", "de")) and word[2:] in _VERBS)
