# yaml-language-server: $schema=../schemas/epicd.schema.json
kind: Policy
name: ssh-guard
rules:
  - name: blocks
    tier: approve   # <- `auto` blocks without asking
    match: [nftables.block_ip, nftables.unblock_ip]
    when: agent == "ssh-guard"
    priority: 200   # above the starter policy's rule that holds any change with a value from a log

  - name: never-block-our-own-network
    tier: deny
    match: nftables.block_ip
    # Private, carrier-grade NAT, loopback, link-local and unspecified addresses. Add your public ranges.
    when: >-
      ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "0.0.0.0/8",
       "::/96", "fc00::/7", "fe80::/10", "fec0::/10"].exists(network, in_cidr(args.ip, network))
