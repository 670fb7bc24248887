# yaml-language-server: $schema=../schemas/epicd.schema.json
# This policy applies to every agent. To see how it decides a call:
#   epicctl policy explain triage firewall.block_ip ip=203.0.113.45
kind: Policy
name: default

# A keyword matches a word in a tool's name. It allows a tool only if it is the tool's sole action: `get` does not
# allow get_or_create_user. An entry with "." or "*" is a glob over SERVER.TOOL. A "*" also allows a server's writes,
# so name each tool. builtin:TOOL matches only epicd's own tool, never another server's tool of that name.
# The strictest match wins. A tool with no match needs approval; that includes write_file,
# execute_command, git_commit, http_request and send_email.
tiers:
  auto: [                                       # runs
    read, list, get, search, git_status, git_diff, git_log, logs.failed_logins, logs.accepted_logins,
    # These only read, or only add to their own run.
    "builtin:web_fetch", "builtin:recall_memory", "builtin:load_skill", "builtin:research",
    "builtin:save_artifact", "builtin:show_widget"]
  escalate: [                                   # runs, and is queued for review
    isolate, quarantine,
    "builtin:save_memory", "builtin:create_document", "builtin:create_presentation", "builtin:create_pdf",
    "builtin:create_report"]
  approve: [block, unblock, delete, revoke]     # waits for `epicctl approve`
  deny: [wipe]                                  # is refused

approval:
  ttl: 24h

# Rules override tiers. A condition that cannot be evaluated denies the call.
rules:
  - name: never-block-our-own-network
    match: firewall.block_ip
    # Private, carrier-grade NAT, loopback, link-local and unspecified addresses, also when mapped into IPv6.
    # A range that contains one of them is denied too. Add your public ranges.
    when: >-
      ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "0.0.0.0/8",
       "::/96", "fc00::/7", "fe80::/10", "fec0::/10"].exists(network, in_cidr(args.ip, network))
    tier: deny

  # Anyone who can write to a log controls what a model reads there. So a call that may change something
  # needs approval if any argument came from untrusted text or was invented by the model.
  - name: untrusted-arguments-need-approval
    when: >-
      risk != "low" && sources.exists(name,
        sources[name].kind in ["result", "model"] && sources[name].trust == "unstructured_external")
    tier: approve
    priority: 100

  # A state key is its agent's own, and gives a value back with the trust that it was written with.
  - name: state-keeps-its-trust
    match: ["builtin:set_key", "builtin:increment_key", "builtin:delete_key"]
    when: sources.all(name, sources[name].kind != "model")
    tier: auto
    priority: 101

  # - name: two-people-at-night
  #   match: [delete, revoke]
  #   when: now.getHours("Europe/Berlin") >= 22 || now.getHours("Europe/Berlin") < 6
  #   tier: approve
  #   approval: {quorum: 2, group: secops, requester_may_approve: false, reason_required: true}
