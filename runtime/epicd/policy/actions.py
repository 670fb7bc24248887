"""Finds the actions in a tool's name. An unclear word counts as an action, because a held read costs little."""

from collections.abc import Sequence

from epicd.domain.names import wordset
from epicd.policy.vocabulary import COMPUTING, lexicon

READ_VERBS = wordset("get list read search find query lookup look show describe count check view inspect status")
# These verbs also suggest a read, but too often start work or reach outside to give a low risk.
READ_LIKE_VERBS = READ_VERBS | wordset(
    "fetch retrieve load browse download preview peek display print dump tail head cat ls grep diff compare select "
    "enumerate analyze analyse summarize summarise explain examine verify validate calculate compute estimate locate "
    "recall review watch monitor poll info stat stats is has"
)
DESTRUCTIVE_VERBS = wordset(
    "delete remove destroy drop purge wipe erase truncate kill terminate stop shutdown reboot reset revoke "
    "disable suspend lock block ban isolate quarantine contain"
)

_JOINERS = wordset("and or then plus also else")
# After a read verb these are nouns, as in `get_release`. After any other verb they are a second action.
_NOUNS_IN_A_READ = wordset("block ban quarantine release lift end off bypass exempt allow deny run reverse")
# These are nouns only beside certain words, as in `get_sync_status` and `get_last_update`.
_NOUNS_IN_A_PHRASE = wordset(
    "update set reset restart reboot shutdown deploy install sync import upload refresh upgrade push merge transfer "
    "restore start stop lock launch rollback refund edit patch archive claim scrub zap bump touch swap rekey "
    "vacuum drain snooze logout cordon failover"
)
_AFTER_A_NOUN = wordset(
    "status progress history time date info details log logs request requests jobs tasks events keys members"
)
_BEFORE_A_NOUN = wordset("last latest next rule data result reference change replica")
_VERBS = (
    DESTRUCTIVE_VERBS
    | _NOUNS_IN_A_READ
    | _NOUNS_IN_A_PHRASE
    | wordset(
        """ack acknowledge acquire activate add append apply approve assign attach cancel clean cleanup clear close
        consume create deactivate decrement del dequeue detach disconnect discard dismiss enable enqueue ensure evict
        exec execute expire flush freeze generate grant increment insert invalidate make mark migrate modify move mute
        notify overwrite pause pay pop prepend provision prune publish put rebuild reconnect reindex reject rename renew
        reopen repair replace resume retry revert rm rotate save send shred submit subscribe toggle trim undo unlink
        upsert write"""
    )
)
_NOUNS_IN_COMPUTING = wordset("commit log override")  # the lexicon has these only as verbs
_THINGS = wordset(
    """host endpoint device machine computer agent node server vm instance container pod network ip address domain url
    user account member role group file email mail message item asset edr name id type size status metadata content
    version"""
)


def is_only_action(name: Sequence[str], start: int, end: int) -> bool:
    """Whether `name[start:end]` is the tool's only action. Only nouns may precede it, as in `host_isolate`."""
    reads = name[start] in READ_LIKE_VERBS
    return _THINGS.issuperset(name[:start]) and not any(_acts(name, at, end, reads) for at in range(end, len(name)))


def _acts(name: Sequence[str], at: int, first: int, in_a_read: bool) -> bool:
    word, following = name[at], "".join(name[at + 1 : at + 2])
    if word in ("in", "out") and name[at - 1] == "check":
        return True
    if word in _JOINERS:
        # No list has every verb, so the joined word must clearly be a noun: `list_users_and_groups`.
        is_plural = following.endswith("s") and not following.endswith("ss") and following[:-1] not in DESTRUCTIVE_VERBS
        return at == first or word not in ("and", "or") or not (is_plural or following in _THINGS)
    if in_a_read and word in _NOUNS_IN_A_READ:
        return False
    if in_a_read and word in _NOUNS_IN_A_PHRASE:
        return following not in _AFTER_A_NOUN and name[at - 1] not in _BEFORE_A_NOUN
    if word in _VERBS or (word.startswith(("un", "re", "de")) and word[2:] in _VERBS):
        return True
    # The verb only modifies a noun in `get_compile_errors` and `get_job_compile_status`.
    is_qualifier = (at == first and following.endswith("s")) or following in _AFTER_A_NOUN
    return not is_qualifier and _may_be_a_verb(word, is_last=at > first and not following)


def _may_be_a_verb(word: str, *, is_last: bool) -> bool:
    """An unknown word counts as a verb if it is formed like one, or if it ends the name after the object."""
    known = lexicon()
    if word in _THINGS or word in COMPUTING or word in _NOUNS_IN_COMPUTING or word in READ_LIKE_VERBS:
        return False
    if word in known.words:
        return word in known.only_verbs
    if word.endswith(("ate", "ize", "ise", "ify")) or (word.startswith(("un", "re", "de")) and word[2:] in known.words):
        return not word.endswith(("s", "ed"))
    is_compound = any(word[:cut] in known.nouns and word[cut:] in known.nouns for cut in range(3, len(word) - 2))
    return is_last and word.isalpha() and len(word) > 3 and not (is_compound or word.endswith(("s", "er", "or", "ql")))
