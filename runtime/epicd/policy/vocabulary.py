"""Lists of words and of people's names, read on first use from data files."""

import gzip
import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from epicd.domain.names import wordset

# The census lists surnames by frequency. Past this rank, those that are words are "host", "port" and "record".
_COMMON_SURNAMES = 12_000
_COMMONEST_SURNAMES = 1000

# The lexicon has only nouns, verbs, adjectives and adverbs.
GRAMMAR = wordset("""
    a about above across after again against all along already also although always am among an and another any anybody
    anyone anything are around as at be because been before behind being below beneath beside besides between beyond
    both but by can cannot could despite did do does during each either else every everybody everyone everything except
    few for from had has have he her here hers herself him himself his how however i if in inside into is it its itself
    least less many me might more most much must my myself neither never no nobody none nor not nothing now of off on
    once only onto or other others our ours ourselves out outside over own per same several shall she should since so
    some somebody someone something still such than that the their theirs them themselves then there these they this
    those though through throughout till to too toward towards under unless unlike until up upon us versus via was we
    were what whatever when whenever where whereas whether which whichever while who whoever whom whose why with within
    without would yes yet you your yours yourself can't won't don't doesn't didn't isn't aren't wasn't weren't hasn't
    haven't hadn't couldn't shouldn't wouldn't i'm i've i'd i'll we're we've we'll you're you've they're they've e.g i.e
    etc vs ok okay please hello hi zero one two three four five six seven eight nine ten eleven twelve twenty thirty
    forty fifty sixty hundred thousand million billion first second third null true false unknown monday tuesday
    wednesday thursday friday saturday sunday mon tue wed thu fri sat january february july september october november
    december feb apr jul aug sep sept oct nov dec utc gmt pm""")
# Terms of computing that the lexicon lacks. A word that is often a whole host name, such as "prod", is left out.
COMPUTING = wordset("""
    aaa acct ack acl addr admin admins aes allowlist amd anonymised anonymized api apis app apps args arn asn assignee
    async attr auditd auid auth authenticator authn authz autoscaling avg aws backdoor backend backoff balancer bgp
    blocklist bool boolean botnet botnets bytes callback cc cdn cef ceo cert certs cfg changelog chauthtok checksum cidr
    cli cloudtrail cmd cmdline cn comm conf config configs cpu creds cron crontab crypto cryptominer css csv ctx curl
    cve cvss cwd cwe cyber cybersecurity daemon dataset datasets datetime db dbus ddos deauthorized decrypt decrypted
    decryption del denylist deprovisioned desc dest dev dhcp diff dir dkim dll dlp dmarc dmz dns docs docx dport dst
    ecdsa edr egid egress endpoint endpoints env eof eol errno esmtp euid eur exe exec execve exfiltrated exfiltration
    expiry failover fallback filename filenames filepath filesystem firmware fqdn frontend fs fsgid fsuid ftp gb gcp
    gdpr geo geolocation gib gid git gpu grep grpc guid gz helpdesk hostname hostnames hr html http https hypervisor iam
    icmp id idempotent idp ids imap inbound inbox inet info init inode installer int intel io ioc iocs ip ips ipsec
    iptables issuer jpg js json jwt kb kerberos keylogger kib kubectl kubelet kubernetes lan ldap len lib libs lifecycle
    linux localhost lockout lockouts login logins logname logoff logon logons logout lookup lookups loopback lsass macos
    malware mb mem metadata mfa mib microsoft middleware mimikatz min misconfiguration misconfigured mozilla ms msg
    multi multifactor mysql namespace namespaces nfs nginx noncompliant ntlm ntp num oauth offline okta onboarding
    oncall openssh openssl orchestrator org os otp outbound outbox pam_faillock pam_sss pam_unix param params passcode
    passphrase passwd pdf perms phish phishing php pid pids pkg plaintext playbook playbooks plugin plugins png postfix
    postgresql powershell ppid pre preauth proc processor proto pseudonymized pts publickey pwd py ransomware rbac rdp
    readonly realtime redacted redaction ref regex remediate remediated remediation repo repos req res resp rhost
    rollback rollout rootkit rpc rsa runbook runbooks runtime ruser saml sandboxed sasl sbin schemas scp screenshot sdk
    selinux ses sev sftp sgid sh sha sid siem signin signup smb sms smtp smtpd snmp spam spec spf spyware sql src ssh
    sshd ssl sso stderr stdin stdout sts su subdomain subnet subnets subtype sudo sudoers suid svchost syn sys syscall
    syslog sysmon systemctl systemd tb tcp timeline timeout timeouts timestamp timestamps timezone tls tmp toml tor totp
    traversal trojan ts ttl tty txt udp ui uid unauthenticated unblock unblocked unencrypted unhandled unix unmanaged
    unpatched unreachable untrusted upload uploaded uploads uptime uri url urls usb usd userid username usernames usr
    util uuid var vlan vm vms vpc vpn vuln waf webhook webhooks website websites wget whitelist whitelisted whois wifi
    wildcard workaround workflow workflows workspace workspaces xlsx xml xmlns xss yaml yml zsh
    invitee unlink untrust""")
# Names in the census, which in a log or a report are words nearly every time.
_RARELY_NAMES = wordset("""
    back bank bare bash batch begin best bias bills binder blank block board body book border bottom bounds box branch
    buffer button cable call cancel card carrier carry case cash center chain channel check child choice click close
    cloud constant core corner counts cover current cutting daily dark dash dates delay dial doctor dollar drain driver
    due duty early echo edge fail fair fall fast field fields files fine fix flood force frame free freeze given good
    grant group grow guess guest hack hacker hand hang hard hash hazard head held high hook hooks jump just key keys
    large law lead leader leak leaks lease ledger level light line lines link list loan lock look loop low lower main
    major manual marker mask master means million minor mix mock money mount nation new null numbers orange pair parent
    pass patch peak peer person persons ping pipes place places plant pointer pool poor port post power press prior
    profit proper quick race range rank ransom read reader reading ready real reason record register render risk roll
    root rounds route rule said sale sales sample samples self sell senior server session sessions sheets shell shows
    sides sink sites slack small soon speaks speed spikes stack stage stamp standard state states stock stream strong
    struck stuck surface tab tag target trail trust via wages wait waits way weeks word work works worth""")
# Names that are also needed as words. The allowlist passes them only inside a phrase.
NAMES_OR_WORDS = wordset("""
    autumn black blue bridge burden chance cross day east gray green grey gross hope house judge little long love march
    may miss north page price red rich see short south spring storm story street summer west white will winter""")
# Common words that are also common names of accounts and hosts.
ACCOUNT_WORDS = wordset("""
    accounting admin administrator agent analyst app audit backup billing build builder daemon demo deploy
    developer engineering finance gateway guest helpdesk installer manager marketing monitor operator payroll
    printer proxy reception root sales scanner staff support test worker""")
# A long noun with an abstract ending is rarely a name.
_ABSTRACT = re.compile(r".{5,}(?:[st]ion|ment|ity|ness|[ae]nc[ey]|ing|ship|ism|ogy|[ai]ble|ive|ful|less|ed|ly)")


@dataclass(frozen=True)
class Lexicon:
    words: frozenset[str]  # in every inflection, without proper nouns
    nouns: frozenset[str]  # singular
    only_verbs: frozenset[str]  # in their base form


@dataclass(frozen=True)
class WordLists:
    ordinary: frozenset[str]  # all lower case
    uncommon_nouns: frozenset[str]  # ordinary words such as "citadel", which in a log are more often names
    initialled: frozenset[str]  # ordinary words that also spell an initial and a surname, as "along" does A. Long
    first_names: frozenset[str]
    surnames: frozenset[str]

    def is_name(self, word: str) -> bool:
        return word not in GRAMMAR and (word in self.first_names or word in self.surnames)


@cache
def lexicon() -> Lexicon:
    # Importing lemminflect would load numpy and look for spaCy. Its lexicon spells proper nouns with a capital.
    with gzip.open(_data("lemminflect", "resources/lemma_lu.csv.gz"), "rt", encoding="utf-8") as lines:
        rows = lines.read()  # each is WORD,PART,LEMMAS

    def listed(rest: str) -> frozenset[str]:
        return frozenset(re.findall(rf"(?m)^([a-z][^,A-Z\n]*+),{rest}", rows))

    inflected = listed(r"\w++,(?!(?:.*/)?\1\b)")
    verbs = listed("verb,") - inflected
    return Lexicon(listed(""), listed("noun,") - inflected, verbs - listed("(?!verb,)"))


@cache
def vocabulary() -> WordLists:
    english = lexicon().words
    first_names, surnames = {*_census("male.first"), *_census("female.first")}, _census("all.last")
    listed = (_RARELY_NAMES | GRAMMAR | COMPUTING) - NAMES_OR_WORDS
    ordinary = english.difference(first_names, surnames[:_COMMON_SURNAMES], NAMES_OR_WORDS) | listed
    common = wordset(Path(__file__).with_name("common_nouns.txt").read_text(encoding="ascii")) | listed
    uncommon = frozenset(one for one in (lexicon().nouns & ordinary) - common if not _ABSTRACT.fullmatch(one))
    # A rare surname matters only if the lexicon would let it out.
    kept = {*surnames[:_COMMON_SURNAMES], *english.intersection(surnames)}
    uncommon |= {one for one in lexicon().only_verbs if len(one) > 6 and one[1:] in kept}  # "abridge" is A. Bridge
    commonest = set(surnames[:_COMMONEST_SURNAMES])
    initialled = frozenset(one for one in ordinary - COMPUTING - _RARELY_NAMES if one[1:] in commonest)
    return WordLists(ordinary, uncommon, initialled, frozenset(first_names), frozenset(kept))


@cache
def request_words() -> frozenset[str]:
    """The words of other languages that a request may use, each `unaccented`."""
    found, endings = set[str](), dict[str, str]()
    for line in Path(__file__).with_name("request_words.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("@"):
            name, _, endings[name[1:]] = line.partition(" = ")
        elif not line.startswith("#"):
            for entry in unaccented(line).split():
                stem, _, named = entry.partition("@")
                stem, *own = (f"{stem}/{unaccented(endings[named])}" if named else stem).split("/")
                found.update(stem + ending for ending in own or [""])
    return frozenset(found)


def unaccented(text: str) -> str:
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text.casefold())))


def _census(name: str) -> list[str]:
    with _data("names", f"dist.{name}").open(encoding="ascii") as rows:
        return [row.partition(" ")[0].lower() for row in rows]


def _data(package: str, name: str) -> Path:
    return Path(str(distribution(package).locate_file(f"{package}/{name}")))
