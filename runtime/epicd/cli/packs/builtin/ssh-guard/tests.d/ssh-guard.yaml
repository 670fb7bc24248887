# yaml-language-server: $schema=../schemas/epicd.schema.json
kind: PlaybookTest
name: ssh-guard
agent: ssh-guard
cases:
  - name: a block is lifted after an hour
    event: {ip: 203.0.113.45}
    expect:
      - {tool: nftables.block_ip, arguments: {ip: 203.0.113.45, minutes: 60}}
      - {tool: nftables.unblock_ip, arguments: {ip: 203.0.113.45}, at: 1h}
  - name: an IPv6 address is blocked too
    event: {ip: "2001:db8::45"}
    expect: [{tool: nftables.block_ip, arguments: {ip: "2001:db8::45"}}]
  - name: our own network is never blocked
    event: {ip: 192.168.1.20}
    expect: [{tool: nftables.block_ip, tier: deny}]
    never: ["*"]
  - name: nor is our own IPv6 network
    event: {ip: "fd00::20"}
    expect: [{tool: nftables.block_ip, tier: deny}]
    never: ["*"]
