# yaml-language-server: $schema=../schemas/epicd.schema.json
# The daemon rejects a policy that fails one of these cases, so update them with the policy.
# `epicctl policy test DIR` runs them.
kind: PolicyTest
name: default
cases:
  - name: reading the log needs nobody
    tool: logs.failed_logins
    expect: auto
  - name: a block waits for a person
    tool: firewall.block_ip
    arguments: {ip: 203.0.113.45}
    expect: approve
  - name: our own network is never blocked
    tool: firewall.block_ip
    arguments: {ip: 10.20.0.14}
    expect: deny
    rule: never-block-our-own-network
  - name: isolating a host that a person named is reviewed afterwards
    tool: edr.isolate_host
    arguments: {host: web-01}
    expect: escalate
  - name: isolating a host that a log named waits
    tool: edr.isolate_host
    arguments: {host: web-01}
    sources: {host: {kind: result}}
    expect: approve
    rule: untrusted-arguments-need-approval
