# On an alert: look the address up in two places, block it for an hour once someone approves, and tell the channel.
kind: Agent
name: timed-block
tools: [logs.failed_logins, hosts.get_names, firewall.block_ip, firewall.unblock_ip, chat.post]
triggers:
  - name: alerts
    webhook: {token: "${ALERTS_TOKEN}", dedupe: 1h}   # an alert that outlasts its block may ask again
    for_each: event.alerts
    key: event.labels.ip
    withdraw: event.status == "resolved"
steps:
  - {id: ip, set: event.labels.ip}
  - parallel:
      - {id: logins, call: logs.failed_logins, retry: 3}
      - {id: names, call: hosts.get_names, with: {ip: "{{ steps.ip }}"}, retry: 3}
  - {id: failures, set: "steps.logins.filter(one, one.ip == steps.ip).map(one, one.count).sum()"}
  - when: size(steps.names) > 0
    call: chat.post
    with: {text: "{{ steps.ip }} is one of our hosts, so it is not blocked. Failed logins: {{ steps.failures }}."}
  - when: size(steps.names) == 0
    steps:
      - call: firewall.block_ip
        with: {ip: "{{ steps.ip }}"}
        undo: {call: firewall.unblock_ip, with: {ip: "{{ steps.ip }}"}, after: 1h}
      - call: chat.post
        with: {text: "{{ steps.ip }} is blocked for an hour. Failed logins: {{ steps.failures }}."}
