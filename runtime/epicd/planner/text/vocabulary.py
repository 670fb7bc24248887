"""Synonyms that operators and tables use for columns and states."""

from collections.abc import Iterable

from epicd.domain.names import wordset
from epicd.knowledge.stemming import light_stem
from epicd.planner.text import synonyms
from epicd.planner.text.lexicon import READING_VERBS
from epicd.planner.text.words import stems

# The first word of a line names its sense.
_COLUMNS = """
    count attempts tries hits times occurrences failures total number requests events busiest noisiest quietest
    size space bytes big bigger biggest large larger largest small smaller smallest capacity traffic volume data storage
    speed bandwidth throughput mbps slow slower slowest fast faster fastest
    sent tx transmitted outbound egress uploaded
    received rx recv rcvd inbound ingress downloaded
    email address
    free avail available left remaining spare
    use used usage using uses full fuller fullest emptiest utilization utilisation consumed consuming
    percent pct percentage full fuller fullest emptiest usage utilization utilisation
    duration latency elapsed took take taking long longer longest slow slower slowest fast faster fastest quickest ms
    duration shorter shortest runtime response
    age old older oldest younger youngest newer newest created opened launched started launch creation uptime
    age added made issued filed raised registered enrolled hired joined provisioned uploaded submitted taken built
    changed updated update modified edited touched untouched mtime activity inactive stale idle
    last seen unseen inactive idle unused stale dormant activity active
    seen login logon logged signed inactive idle unused stale dormant activity
    seen unseen used accessed read connected checked heard contact heartbeat active online offline
    severity severe level priority urgency urgent risk riskiest score cvss worst serious dangerous
    source src client remote origin attacker attacking offender visitor peer
    destination dest dst victim attacked targeted
    expiry expires expire expiration expiring expired after until due overdue deadline valid soonest renew renewal
    memory mem ram rss
    temp temperature hot hotter hottest cold colder coldest degrees
    cpu processor compute
    owner owns own owned belongs assignee assigned responsible who whom whose
    team department dept group
    status state health phase result outcome verdict code
    user username usename actor caller consumer people person author creator reporter requester
    reporter creator author requester filed raised opened submitted created
    user who whom whose employee account
    host hostname node machine server
    path url uri page endpoint route
    mount mounted mountpoint filesystem disk partition volume
    place geo country region location zone site city where
    sender from
    recipient to rcpt
    database db datname
    mfa 2fa otp
    cost price expensive cheap cheaper cheapest costliest priciest spend amount balance owe revenue $ €
    title summary subject signature rule description message msg
    kind type category class
    command cmd program process
    time date timestamp ts when
"""
# Each line is a state, and then its opposite.
_STATES = """
    running up on | stopped exited off down dead
    up online healthy reachable alive ok working | down offline unhealthy unreachable dead broken failing
    clean benign harmless safe good | infected compromised malicious bad dangerous malware
    success successful successfully succeed succeeded accepted passed ok | failed failure fail failing unsuccessful
    success ok | failed error errored
    enabled active on | disabled inactive deactivated off
    open unresolved outstanding | closed resolved solved
    allowed allow permitted permit accept | blocked block denied deny dropped drop rejected reject
    true yes | false
    private internal | public external
"""
_SPELLINGS = """prod production | dev development | staging stage stg | warn warning | crit critical | err error
    | pending waiting | cancelled canceled"""

TIME_SENSES = frozenset(("age", "last", "seen", "changed", "expiry"))  # These tell a row's times apart.
_SORTS = stems("laptop workstation desktop pc vm phish spam malware virus cookie malicious suspicious bad safe known")
EVENTS = stems(
    "attempt try hit time occurrence failure login logon request event connection query call access message mail"
)
MEASURES = stems("count total attempts failures failed hits score risk severity events size number amount one")
ROWS = stems("row entry record line item result")
# These name a row, or ask for an answer, and set no condition.
PLAIN_NOUNS = ROWS | stems("""
    one ones thing offender attacker culprit talker source name details info information list table output report
    attachment attached file log everyone everybody
    anybody whoever whichever whatever altogether overall total combined value
    amount number count different distinct unique currently current still right actually already yet moment pls
    plus including counting level ever anywhere anymore ago many much else exist present point breakdown
    both either alone single even average avg mean
    back though grouped group response""")
LOOKING = READING_VERBS - {"query", "report", "resolve", "count"} | wordset(
    "pull go run export tail break select grab scan tally name take"
)
ATTACKERS = stems("attacker attacking offender culprit")
# These say what a row does, and set no condition by themselves.
ACTIVITIES = stems("""
    try tried use used using make made send sent own owned belong run ran running come came coming hit log logged create
    get got getting have having show showing sit say says cause generate trigger produce raise take took taken consume
    eat hog hold contain mention match involve include see saw seen happen occur appear work working live return
    returned receive serve served host go going gone went talk connect attempt report list listed been throw threw
    thrown fire fired give gave count counted become became look looks call download upload transfer visit cost costing
    often common frequent frequently popular active hold held track worth pay spend need want
    keep touch publish do doing write wrote""")
# These tie a row to a value, as in `tagged prod`. With no value after them, they are a condition.
TIES = wordset("""
    located based assigned targeted targeting marked tagged labelled labeled flagged stuck set rated hosted reported
    named turned switched affected exposed expose exposes exposing opened affecting affects""")
LINKS = ACTIVITIES | stems(" ".join(TIES))
NEGATIONS = wordset("""
    no not never non without neither nor outside missing lacking lack lacks isn't aren't wasn't weren't hasn't haven't
    hadn't don't doesn't didn't isnt arent hasnt havent dont doesnt didnt cannot can't nobody none""")
EXCEPTIONS = wordset("""
    except excepted excluding excluded exclude unless other apart aside besides skip skipping leave leaving keep keeping
    spare sparing ignore ignoring exempt stay stays""")


_PAIRS = [line.split("|") for line in _STATES.strip().splitlines()]
_COLUMN_SENSES = synonyms.index_senses(_COLUMNS.strip().splitlines())
_STATE_SENSES = synonyms.index_senses([*(side for pair in _PAIRS for side in pair), *_SPELLINGS.split("|")])
_OPPOSITES = {one.split()[0]: other.split()[0] for pair in _PAIRS for one, other in (pair, pair[::-1])}


def things(own: Iterable[str]) -> frozenset[str]:
    """Like `synonyms.things`, but without subtypes: in `all laptops`, `laptop` sets a filter and is not `host`."""
    return synonyms.things(one for one in own if one not in _SORTS)


def column_senses(low: str) -> frozenset[str]:
    return _COLUMN_SENSES.get(light_stem(low), frozenset()) | things([light_stem(low)]) - {"limit", "log"}


def states(low: str) -> frozenset[str]:
    return _STATE_SENSES.get(light_stem(low), frozenset())


def opposites(low: str) -> frozenset[str]:
    return frozenset(_OPPOSITES[one] for one in states(low) if one in _OPPOSITES)


def words_for(low: str) -> list[list[str]]:
    """The synonyms of each state that the word may mean."""
    sides = (side.split() for pair in _PAIRS for side in pair)
    return [side for side in sides if side[0] in states(low)]
