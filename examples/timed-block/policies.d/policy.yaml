kind: Policy
name: timed-block
agents: [timed-block]
tiers:
  auto: [logs.failed_logins, hosts.get_names, chat.post]
  approve: [firewall.block_ip, firewall.unblock_ip]
