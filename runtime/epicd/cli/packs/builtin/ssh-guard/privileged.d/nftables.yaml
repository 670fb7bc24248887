# yaml-language-server: $schema=../schemas/epicd.schema.json
# The helper runs these as root. They touch only the table `inet epicd`, and each makes that table if it is missing.
kind: Server
name: nftables
privileged: true
idempotent: [block_ip, unblock_ip]
undo: {block_ip: {call: unblock_ip}}
commands:
  block_ip:
    description: Drop all traffic from an IP address to this host, for some minutes.
    effect: write
    parameters:
      ip: &ip {description: The IPv4 or IPv6 address., format: ip, required: true}
      minutes: {description: How long the block lasts., type: integer, minimum: 1, maximum: 525600, default: 60}
    # nft applies all of this as one transaction. Deleting an address that is not there fails, so it is added first.
    # The kernel's timeout ends the block even while the daemon is stopped.
    run:
      - nft
      - &table >-
        add table inet epicd;
        add set inet epicd blocked4 { type ipv4_addr; flags timeout; };
        add set inet epicd blocked6 { type ipv6_addr; flags timeout; };
        add chain inet epicd input { type filter hook input priority -10; };
        flush chain inet epicd input;
        add rule inet epicd input iif != lo ip saddr @blocked4 drop;
        add rule inet epicd input iif != lo ip6 saddr @blocked6 drop;
      - &add "add element inet epicd blocked{{ args.ip.contains(':') ? 6 : 4 }} { {{ args.ip }} };"
      - &delete "delete element inet epicd blocked{{ args.ip.contains(':') ? 6 : 4 }} { {{ args.ip }} };"
      - "add element inet epicd blocked{{ args.ip.contains(':') ? 6 : 4 }} { {{ args.ip }} timeout {{ args.minutes }}m }"
  unblock_ip:
    description: Accept traffic from a blocked IP address again.
    effect: write
    parameters: {ip: *ip}
    run: [nft, *table, *add, *delete]
