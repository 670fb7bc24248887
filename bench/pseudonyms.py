"""How many planted names and ordinary words in generated log lines survive `pseudonymized`.

python -m bench.pseudonyms [--formats development|held-out|all] [--failures]
"""

import argparse
import json
import random
import re
from collections import Counter
from string import Template
from urllib.parse import quote

from epicd.domain.names import words
from epicd.policy.pseudonyms import Pseudonymizer

LINES = 70  # of each format
DEVELOPMENT = {
    "sshd": [
        "$syslog $host sshd[$n]: Failed password for invalid user $user from $ip port $n ssh2",
        "$syslog $host sshd[$n]: Disconnected from authenticating user $user $ip6 port $n [preauth]",
        "$syslog $host sshd[$n]: Accepted publickey for $user from $ip port $n ssh2",
    ],
    "sudo": [
        "$syslog $host sudo:   $user : TTY=pts/0 ; PWD=/srv ; USER=$other ; COMMAND=/usr/bin/systemctl restart nginx",
        "$syslog $host sudo[$n]: $user : 3 incorrect password attempts ; TTY=pts/1 ; COMMAND=/bin/bash",
    ],
    "PAM": [
        "$syslog $host su[$n]: pam_unix(su:session): session opened for user $other(uid=0) by $user(uid=$n)",
        "$syslog $host login: pam_unix(login:auth): authentication failure; logname=$user uid=0 rhost=$fqdn",
        "$syslog $host passwd[$n]: pam_unix(passwd:chauthtok): password changed for $user",
    ],
    "auditd": [
        "node=$host type=USER_AUTH msg=audit($epoch.412:$n): pid=$n uid=0 msg='op=PAM:authentication "
        'acct="$user" exe="/usr/sbin/sshd" hostname=? addr=$ip6 terminal=ssh res=failed\' AUID="$other"',
    ],
    "Windows XML": [
        "<Event><System><EventID>4625</EventID><Computer>$fqdn</Computer></System><EventData>"
        "<Data Name='TargetUserName'>$user</Data><Data Name='WorkstationName'>$host</Data><Data Name='Status'>"
        "0xC000006D</Data><Data Name='IpAddress'>$ip</Data></EventData><Message>An account failed to log on."
        "</Message></Event>",
    ],
    "CloudTrail": [
        '{"eventTime": "$iso", "eventName": "ConsoleLogin", "sourceIPAddress": "$ip", "userIdentity": {"type": '
        '"IAMUser", "arn": "arn:aws:iam::$account:user/$user"}, "errorMessage": "Failed authentication"}',
        '{"eventTime": "$iso", "eventName": "DeleteBucket", "userIdentity": {"type": "AssumedRole", "arn": '
        '"arn:aws:sts::$account:assumed-role/Admin/$user"}, "errorCode": "AccessDenied", "readOnly": false}',
    ],
    "Okta": [
        '{"published": "$iso", "displayMessage": "User login to Okta", "actor": {"type": "User", "alternateId": '
        '"$email", "displayName": "$person"}, "client": {"ipAddress": "$ip"}, "outcome": {"result": "FAILURE", '
        '"reason": "INVALID_CREDENTIALS"}, "eventType": "user.session.start"}',
    ],
    "nginx": [
        '$ip - $user [$clf] "GET /checkout?card=$card&next=%2Forders HTTP/1.1" 200 $n "-" "curl/8.5.0"',
        '$ip - - [$clf] "POST /reports/export?client=$encoded6&contact=$encodedmail HTTP/1.1" 403 $n "-" "-"',
    ],
    "Postfix": [
        "$syslog $host postfix/smtp[$n]: 4F2A91C0D3: to=<$email>, relay=$fqdn[$ip]:25, delay=0.52, status=sent "
        "(250 2.0.0 message accepted for delivery)",
        "$syslog $host postfix/smtpd[$n]: warning: unknown[$ip]: SASL LOGIN authentication failed: "
        "authentication failure, sasl_username=$user",
    ],
    "PostgreSQL": [
        '$stamp UTC [$n] $user@orders FATAL:  password authentication failed for user "$user"',
        '$stamp UTC [$n] ERROR:  role "$user" does not exist',
        "$stamp UTC [$n] DETAIL:  Key (card_number)=($spacedcard) already exists.",
    ],
    "CEF": [
        "CEF:0|Security|Gateway|1.0|100|Malicious file blocked|8|src=$ip suser=$user shost=$host duser=$other "
        "act=quarantine msg=The file was removed after a scan requested by $person",
    ],
    "Cisco ASA": [
        "%ASA-6-113005: AAA user authentication Rejected : reason = Invalid password : server = $ip : user = $user",
        "%ASA-4-722051: Group <Remote> User <$user> IP <$ip> IPv6 address <$ip6> assigned to session",
        '%ASA-6-605005: Login permitted from $ip/$n to inside:$ip/ssh for user "$user"',
    ],
    "Kubernetes audit": [
        '{"kind": "Event", "level": "Metadata", "stage": "ResponseComplete", "verb": "delete", "user": {"username": '
        '"$user", "groups": ["system:authenticated"]}, "sourceIPs": ["$ip"], "objectRef": {"resource": "nodes", '
        '"name": "$host"}, "responseStatus": {"status": "Failure", "reason": "Forbidden", "code": 403}}',
    ],
    "FortiGate": [
        'date=2026-03-02 time=03:00:01 devname="$host" type="event" level="alert" user="$user" ui="https($ip)" '
        'action="login" status="failed" msg="Administrator $user login failed because of invalid password"',
    ],
    "OpenVPN": [
        "$stamp $ip:$n [$user] Peer Connection Initiated with [AF_INET]$ip:$n",
        "$stamp $user/$ip:$n MULTI: primary virtual address for $user/$ip:$n: $ip",
        "$stamp $ip:$n VERIFY OK: depth=0, CN=$person",
    ],
    "Entra sign-in": [
        '{"createdDateTime": "$iso", "userDisplayName": "$person", "userPrincipalName": "$email", "ipAddress": '
        '"$ip6", "deviceDetail": {"displayName": "$host", "isCompliant": false}, "status": {"errorCode": 50126, '
        '"failureReason": "Error validating credentials due to invalid username or password."}, '
        '"authenticationDetails": [{"authenticationMethodDetail": "$phone", "succeeded": false}]}',
    ],
    "Dovecot": [
        "$syslog $host dovecot: imap($user)<$n>: Disconnected: Logged out in=$n out=$n deleted=0 expunged=0",
        "$syslog $host dovecot: auth: passwd-file($user,$ip): Password mismatch",
    ],
    "MySQL": [
        "$iso $n [Note] Access denied for user '$user'@'$fqdn' (using password: YES)",
        "$iso $n Connect $user@$ip on orders using TCP/IP",
    ],
    "Squid": ["$epoch.412 $n $ip TCP_DENIED/403 $n GET http://$fqdn/report.pdf $user HIER_NONE/- text/html"],
    "PAN-OS": [
        "1,2026/03/02 03:00:01,$account,TRAFFIC,end,$ip,$ip,allow outbound,$user,,ssl,trust,untrust,allow,$host",
    ],
    "Samba": [
        "$syslog $host smbd_audit: $user|$ip|$host|public|unlink|ok|reports/summary.docx",
        "[$stamp] $host (ipv4:$ip:$n) connect to service public initially as user $user (uid=$n, gid=$n)",
    ],
    "cron": [
        "$syslog $host CRON[$n]: ($user) CMD (/usr/local/bin/cleanup --quiet)",
        "$syslog $host crontab[$n]: ($user) REPLACE ($other)",
    ],
    "GitHub audit": [
        '{"action": "repo.add_member", "actor": "$user", "user": "$other", "actor_ip": "$ip", "created_at": $epoch, '
        '"permission": "write", "visibility": "private", "operation_type": "create", "invitee_email": "$email"}',
    ],
    "DHCP": [
        "$syslog $host dhcpd[$n]: DHCPACK on $ip to 52:54:00:12:34:56 ($host) via eth0",
        "30,03/02/26,03:00:01,DNS Update Request,$ip,$fqdn,,,0,6",
    ],
    "Apache error": [
        "[$stamp] [auth_basic:error] [pid $n] [client $ip:$n] AH01617: user $user: authentication failure for "
        '"/private": Password Mismatch',
        "[$stamp] [core:info] [pid $n] [client $ip6] File does not exist: /home/$user/index.html, referer: $fqdn",
    ],
    "vsftpd": [
        '$stamp [pid $n] [$user] OK LOGIN: Client "$ip"',
        '$stamp [pid $n] [$user] FAIL DOWNLOAD: Client "$ip", "/files/report.pdf", 0 bytes',
    ],
    "FreeRADIUS": [
        "$stamp : Auth: ($n) Login incorrect (invalid password): [$user] (from client $host port 0 via TLS tunnel)",
    ],
    "Kerberos": [
        "$syslog $host krb5kdc[$n](info): request from $ip: ticket issued, $user@CONTOSO.EXAMPLE for host/$fqdn",
    ],
    "Sysmon": [
        "Process Create: UtcTime: $stamp ProcessId: $n Image: C:\\Windows\\System32\\cmd.exe CurrentDirectory: "
        "C:\\Users\\$user\\Documents User: $host\\$other IntegrityLevel: Medium",
    ],
    "Google Workspace": [
        '{"id": {"time": "$iso", "applicationName": "drive"}, "actor": {"email": "$email"}, "ipAddress": "$ip", '
        '"events": [{"type": "access", "parameters": [{"name": "target_user", "value": "$other"}]}]}',
    ],
    "Jenkins": [
        "$stamp Started by user $person on agent $host, running as $user with default permissions",
        "$stamp job/release/configure changed by $user from $ip",
    ],
    "HAProxy": [
        '$syslog $host haproxy[$n]: $ip:$n [$clf] public static/$host 10/0/30/69/109 200 $n {$fqdn} "GET '
        '/profile/$user/settings HTTP/1.1"',
    ],
}
# No rule is written for one of these. A format that is used to tune one moves to DEVELOPMENT.
HELD_OUT = {
    "IIS": ["$stamp $ip GET /reports/default.aspx - 443 CONTOSO\\$user $ip Mozilla/5.0 - 401 1 0 $n"],
    "Exim": [
        "$stamp <= $email H=$fqdn [$ip] P=esmtps A=login:$user S=$n",
        "$stamp => $user <$email> R=local_user T=local_delivery",
    ],
    "MongoDB": [
        '{"t": "$iso", "s": "I", "c": "ACCESS", "msg": "Authentication failed", "attr": {"principalName": "$user", '
        '"remote": "$ip:$n", "error": "Could not find user $user for database orders"}}',
    ],
    "Cisco IOS": [
        "$syslog $host %SYS-5-CONFIG_I: Configured from console by $user on vty0 ($ip)",
        "$syslog $host %SEC_LOGIN-4-LOGIN_FAILED: Login failed [user: $user] [Source: $ip] [Reason: Bad password]",
    ],
    "polkit": [
        "$syslog $host polkitd[$n]: Operator of unix-session:3 successfully authenticated as unix-user:$user",
        "$syslog $host systemd-logind[$n]: New session $n of user $user.",
    ],
    "Zeek": ["$epoch.412\t$ip\t$n\t$ip\t445\t$user\t$host\tCONTOSO\tsuccess"],
    "Duo": [
        '{"timestamp": $epoch, "result": "denied", "reason": "user_marked_fraud", "factor": "push", "user": {"name": '
        '"$user"}, "access_device": {"ip": "$ip", "hostname": "$host"}, "auth_device": {"name": "$phone"}}',
    ],
    "shadow-utils": [
        "$syslog $host usermod[$n]: add '$user' to group 'sudo'",
        "$syslog $host gpasswd[$n]: user $user removed by $other from group wheel",
    ],
}
# Any other word of three letters or more in a template counts as ordinary. Model-labelled.
JARGON = set(
    "aaa acct addr arn asa auid auth aws cef chauthtok devname duser exe http https iam inet logname msg nginx okta "
    "pam passwd pid postfix preauth pts publickey pwd ref res rhost sasl sbin shost smtp smtpd src srv ssh sshd sts "
    "sudo suser systemctl tty uid unix usr utc forders multi "
    "cmd dhcpack dhcpd dns docx dovecot eth gid hier html imap ipv pdf smbd ssl tcp haproxy kdc krb referer tls "
    "aspx attr contoso esmtps example gpasswd logind polkitd usermod vty".split()
)
FIRST = (
    "Priya Olumide Siobhán Xiulan Mateusz Fatima Hiroshi Ingrid Thiago Aoife Dmitri Nkechi José Maryam John Sarah "
    "Mark Grace Will Rose Bill Hope Chase May Hunter Summer"
).split()
LAST = (
    "Raghunathan Okafor Kowalczyk Nguyen Müller Haddad Tanaka Lindqvist O'Brien Иванов Smith Jones Baker Brown Page "
    "Long Cook Young King Wood Temple Bridge"
).split()
WORD_ACCOUNTS = "deploy backup oracle falcon phantom reception intern printer marketing".split()
WORD_HOSTS = "atlas mercury bastion citadel orion gandalf pebble lantern".split()


def planted(rng):
    """Each value, with the parts that must be hidden."""

    def user():
        first, last = rng.choice(FIRST).lower(), rng.choice(LAST).lower().replace("'", "")
        forms = [first, last, first[0] + last, f"{first}.{last}", f"{first}_{last}", f"{last}{rng.randint(1, 99)}"]
        name = rng.choice([*forms, rng.choice(WORD_ACCOUNTS)])
        return name, re.split(r"[._]", name)

    def whole(value):
        return value, [value]

    host = rng.choice([rng.choice(WORD_HOSTS), f"web-{rng.randint(10, 99)}", f"DESKTOP-{rng.getrandbits(28):07X}"])
    groups = [f"{rng.randint(0x1000, 0xFFFF):x}" for _ in range(3)]
    ip6 = "2001:db8:{}::{}:{}".format(*groups)
    card = [str(rng.randint(4000, 4999)) for _ in range(4)]
    person, (mailbox, parts) = [rng.choice(FIRST), rng.choice(LAST)], user()
    return {
        "user": user(),
        "other": user(),
        "person": (" ".join(person), person),
        "email": (f"{mailbox}@contoso.example", [*parts, "contoso"]),
        "encodedmail": (quote(f"{mailbox}@contoso.example"), [*map(quote, parts), "contoso"]),
        "host": whole(host),
        "fqdn": (f"{host}.contoso.example", [host, "contoso"]),
        "ip": whole(f"203.0.113.{rng.randint(1, 254)}"),
        "ip6": (ip6, groups),
        "encoded6": (quote(ip6), groups),
        "card": whole("".join(card)),
        "spacedcard": (" ".join(card), card),
        "account": whole(str(rng.randint(10**11, 10**12 - 1))),
        "phone": (f"+1 415 555 0{(line := rng.randint(100, 199))}", ["555", f"0{line}"]),
    }


def lines(templates, rng):
    """Each line, the parts that must be hidden, and its ordinary words."""
    for _ in range(LINES):
        template, values = Template(rng.choice(templates)), planted(rng)
        time = f"{rng.randint(0, 23):02}:{rng.randint(0, 59):02}:{rng.randint(0, 59):02}"
        neutral = {
            "n": rng.randint(10_000, 65_000),
            "epoch": rng.randint(1_760_000_000, 1_790_000_000),
            "syslog": f"Mar  2 {time}",
            "iso": f"2026-03-02T{time}Z",
            "stamp": f"2026-03-02 {time}",
            "clf": f"02/Mar/2026:{time} +0000",
        }
        private = [part for name in template.get_identifiers() if name in values for part in values[name][1]]
        ordinary = words(re.sub(r"\$\w+", " ", template.template))
        yield (
            template.substitute(neutral | {name: value for name, (value, _) in values.items()}),
            private,
            [word for word in ordinary if word.isalpha() and len(word) > 2 and word not in JARGON],
        )


def sent(line):
    """Pseudonymize one line alone, so that names found in other lines cannot help."""
    value, pseudonyms = json.loads(line) if line.startswith("{") else line, Pseudonymizer(())
    pseudonyms.learn(value)
    hidden = pseudonyms.hide(value)
    assert pseudonyms.key.restore_value(hidden) == value
    return pseudonyms.key.shape.sub(" ", hidden if isinstance(hidden, str) else json.dumps(hidden, ensure_ascii=False))


def measure(formats, seed=18):
    """The counts, the lines that leaked, and the ordinary words that were hidden."""
    counts, leaks, lost = Counter(), [], Counter()
    for name, templates in formats.items():
        for line, private, ordinary in lines(templates, random.Random(f"{seed} {name}")):
            text = sent(line)
            leaked = [part for part in private if re.search(rf"(?i)(?<![^\W_]){re.escape(part)}(?![^\W_])", text)]
            leaks += [(name, leaked, text)] * bool(leaked)
            lost += Counter(ordinary) - Counter(words(text))
            counts += Counter(lines=1, planted=len(private), leaked=len(leaked), words=len(ordinary))
    return counts, leaks, lost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", choices=("development", "held-out", "all"), default="all")
    parser.add_argument("--failures", action="store_true")
    parser.add_argument("--seed", type=int, default=18)
    options = parser.parse_args()
    for title, formats in (("development", DEVELOPMENT), ("held-out", HELD_OUT)):
        if options.formats in (title, "all"):
            counts, leaks, lost = measure(formats, options.seed)
            print(
                f"{title}: {len(formats)} formats, {counts['lines']} lines; {counts['leaked']} of {counts['planted']} "
                f"planted names and parts left, and {1 - lost.total() / counts['words']:.1%} of {counts['words']} words"
            )
            if options.failures:
                print(*leaks, lost.most_common(), sep="\n")


if __name__ == "__main__":
    main()
