# yaml-language-server: $schema=../schemas/epicd.schema.json
kind: Agent
name: ssh-guard
description: Blocks an address for an hour after five failed SSH logins in ten minutes.
tools: [nftables.block_ip, nftables.unblock_ip]
triggers:
  - name: failures
    # Only root's entries count, so a local user cannot forge one. With no journal, replace this line with:
    # tail: /var/log/auth.log
    journal: {identifier: [sshd, sshd-session], fields: {_UID: 0}}
    # The client chooses its user name, so each pattern takes the address from the line's end. sshd cuts a line at
    # 500 characters, and a longer name than these allow could put its own words there.
    match:
      - '^(?:(?:\w{3} +\d+ )?\d\S+ \S+ sshd[\w-]*\[\d+\]: )?(?P<kind>Failed) (?:password|keyboard-interactive/pam) for .{0,200} from (?P<ip>[\da-f:.]+) port \d+ ssh2$'
      - '^(?:(?:\w{3} +\d+ )?\d\S+ \S+ sshd[\w-]*\[\d+\]: )?(?:Connection closed by|Connection reset by|Disconnected from) (?:authenticating|invalid) user .{0,200} (?P<ip>[\da-f:.]+) port \d+ \[(?P<kind>preauth)\]$'
      - '^(?:(?:\w{3} +\d+ )?\d\S+ \S+ sshd[\w-]*\[\d+\]: )?error: maximum authentication attempts exceeded for .{0,200} from (?P<ip>[\da-f:.]+) port \d+ ssh2 \[(?P<kind>preauth)\]$'
      - '^(?:(?:\w{3} +\d+ )?\d\S+ \S+ sshd[\w-]*\[\d+\]: )?error: (?P<kind>PAM): Authentication failure for .{0,200} from (?P<ip>[\da-f:.]+)$'
    # Five wrong passwords, or five connections that end without a login, as on a host that takes only keys.
    threshold: {count: 5, within: 10m, by: [ip, kind]}
    key: event.ip
    content: false   # with the lines, a user name that reads like an instruction would hold an automatic block
steps:
  - {id: minutes, set: "60"}
  - call: nftables.block_ip
    with: {ip: "{{ event.ip }}", minutes: "{{ steps.minutes }}"}
    undo: {after: "{{ steps.minutes }}m"}
