# `epicctl test examples/timed-block` runs these, with no daemon and no secrets. An `event` is one alert.
kind: PlaybookTest
name: timed-block
agent: timed-block
cases:
  - name: an attacker is blocked for an hour, counted from the approval
    event: &alert {status: firing, labels: {alertname: BruteForce, ip: 203.0.113.45}}
    results: &stranger
      logs.failed_logins: [{ip: 203.0.113.45, count: 23}, {ip: 198.51.100.7, count: 4}]
      hosts.get_names: []
    approvals: [{after: 25m}]
    expect:
      - {tool: firewall.block_ip, arguments: {ip: 203.0.113.45}, tier: approve, at: 25m}
      - {tool: chat.post, arguments: {text: "203.0.113.45 is blocked for an hour. Failed logins: 23."}}
      - {tool: firewall.unblock_ip, arguments: {ip: 203.0.113.45}, at: 1h25m}
  - name: after a denial nothing is blocked, and the channel hears nothing
    event: *alert
    results: *stranger
    approvals: deny
    never: ["firewall.*", chat.post]
    state: completed
  - name: one of our own hosts is reported, and not blocked
    event: *alert
    results: {logs.failed_logins: [], hosts.get_names: ["203.0.113.45 backup"]}
    expect:
      - {tool: chat.post, arguments: {text: "203.0.113.45 is one of our hosts, so it is not blocked. Failed logins: 0."}}
    never: ["firewall.*"]
  - name: nothing is blocked if a look-up keeps failing
    event: *alert
    results: *stranger
    mocks: [{tool: hosts.get_names, error: getent failed}]
    never: ["firewall.*"]
    state: failed
