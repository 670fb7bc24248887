"""Synonyms for actions and things. Embeddings cannot replace them: they put `block` next to `unblock`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile

from epicd.knowledge.stemming import light_stem
from epicd.planner.text.lexicon import FUNCTION_WORDS
from epicd.planner.text.words import is_plural

# The first word names the sense. `_` joins a verb to its particle, which may stand a few words later.
_ACTIONS = """
    block ban blacklist blocklist denylist deny drop blackhole sinkhole bar shun keep_out shut_out firewall_off
    block put_blocklist put_blacklist put_denylist add_blocklist add_blacklist add_denylist
    unblock put_allowlist put_whitelist add_allowlist add_whitelist
    unblock unban allow whitelist allowlist permit lift restore let_through let_back let_in
    isolate contain quarantine disconnect cut_off take_off pull_off segregate
    release unisolate unquarantine reconnect lift restore bring_back
    disable suspend deactivate lock freeze lock_out shut_down turn_off shut_off switch_off offboard
    enable activate reactivate unlock unsuspend restore enforce turn_on switch_on let_back
    revoke invalidate expire kill terminate logout log_out sign_out kick_out kick_off
    kill terminate stop end halt shut_down
    reset unstage rotate change replace renew roll regenerate
    create open raise file make new add declare log start submit set_up register
    delete remove purge erase wipe destroy drop clear cancel pull_from pull_out yank claw_back take_out take_down
    delete uninstall rm get_rid nuke prune
    close resolve dismiss
    send notify tell message post page alert email inform ping text wake_up
    restart reboot bounce
    update edit modify change set switch
    move rename mv
    stage add
    sum add
    checkout switch check_out
    commit record
    push publish upload
    merge combine
    revert undo roll_back restore
    run execute exec rerun retry redo
    copy duplicate clone cp
    echo repeat say
    scan probe sweep nmap
    search find grep hunt query look_for
    get lookup look_up check fetch retrieve show list read view display print cat ls tail enrich
    get pull_up browse inspect investigate research describe diff compare
    calculate compute determine estimate sum multiply divide subtract
"""
_THINGS = """
    user account username employee
    host hostname machine device endpoint computer laptop workstation desktop server asset pc box vm
    ip address
    domain site website
    url link
    hash checksum md sha
    email mail message inbox mailbox phish spam
    ticket incident case issue
    login logon signin authentication auth
    log event siem history
    session cookie
    virus antivirus av malware
    password credential
    vulnerability vuln cve
    alert alarm detection
    reputation malicious suspicious bad safe threat intel intelligence abuse known verdict
    repository repo
    directory folder
    commit revision changeset
    sum add plus
    comment note remark
    network subnet cidr range
    certificate cert tls ssl
    limit max maximum top count most
"""
_UNDOING = frozenset(("remove", "lift", "undo", "stop", "take", "clear", "delete", "revert", "cancel", "end"))
_PARTICLE_REACH = 4


def index_senses(lines: Iterable[str]) -> dict[str, frozenset[str]]:
    senses = defaultdict(set)
    for line in lines:
        for word in line.split():
            verb, _, particle = word.partition("_")
            senses[f"{light_stem(verb)} {particle}".strip()].add(line.split()[0])
            senses[light_stem(verb + particle)].add(line.split()[0])  # as in `rollback` and `shutdown`
    return {word: frozenset(found) for word, found in senses.items()}


_ACTION_SENSES, _THING_SENSES = index_senses(_ACTIONS.splitlines()), index_senses(_THINGS.splitlines())
_NONE: frozenset[str] = frozenset()


def action_at(lows: Sequence[str], index: int) -> frozenset[str]:
    """The actions that the verb at this index may mean."""
    verb, following = light_stem(lows[index].removeprefix("re-")), lows[index + 1 : index + 1 + _PARTICLE_REACH]
    if lows[index] in _UNDOING:  # `Lift the ban` is `unblock`.
        undone = {sense for low in following for sense in _ACTION_SENSES.get(light_stem(low), ())}
        if undone & {"block", "isolate"}:
            return frozenset(["unblock" if "block" in undone else "release"])
    if [*lows[index : index + 2]] == ["kick", "off"]:  # unlike `kick ana off`
        return frozenset(["run", "create"])
    named = takewhile(lambda low: low.isalpha() and low not in FUNCTION_WORDS, following)
    if lows[index] == "open" and any(map(is_plural, named)):
        return frozenset(["get"])  # `Open critical alerts` asks which there are.
    phrasal = (_ACTION_SENSES.get(f"{verb} {particle}") for particle in following)
    return next(filter(None, phrasal), _ACTION_SENSES.get(verb, _NONE))


def actions(*lows: str) -> frozenset[str]:
    """The actions that any of these words may mean on its own."""
    return frozenset(sense for low in lows for sense in action_at([low], 0))


def particle(lows: Sequence[str], index: int) -> list[int]:
    """The index of this verb's particle, such as `off` in `cut web-01 off`, if it has one."""
    following = range(index + 1, min(index + 1 + _PARTICLE_REACH, len(lows)))
    verb, alone = light_stem(lows[index]), actions(lows[index])
    changed = {at for at in following if action_at([lows[index], lows[at]], 0) != alone}
    return [at for at in following if at in changed or f"{verb} {lows[at]}" in _ACTION_SENSES][:1]


def things(stems: Iterable[str]) -> frozenset[str]:
    return frozenset(sense for each in stems for sense in _THING_SENSES.get(each, ()))
