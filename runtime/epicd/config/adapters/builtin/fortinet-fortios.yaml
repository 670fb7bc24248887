kind: Adapter
name: fortinet-fortios
product: Fortinet FortiGate (FortiOS)
description: Next-generation firewall.
sources:
  - name: fortinet-ansible-dev/ansible-galaxy-fortios-collection
    revision: "f3cc3222"
    files:
      - plugins/httpapi/fortios.py
      - plugins/module_utils/fortios/fortios.py
      - plugins/modules/fortios_configuration_fact.py
      - plugins/modules/fortios_log_fact.py
      - plugins/modules/fortios_monitor.py
      - plugins/modules/fortios_monitor_fact.py
  - {name: FortiPower/PowerFGT, revision: "e680d3c", files: [PowerFGT/Public/log/event.ps1, PowerFGT/Public/log/traffic.ps1]}
  - {name: hermanwjacobsen/hfortix-fortios, revision: "58431b430", files: [hfortix_fortios/api/v2/log/disk.py]}
  - {name: splunk-soar-connectors/fortigate, revision: "028878b", files: [fortigate_connector.py, fortigate_consts.py]}
checked: >-
  The vendor's Ansible modules were run against a recording server and each request checked against their tables. They
  give security logs only raw, send no vdom for logs, and do not page policies. JSON security log routes, log filters,
  polling and policy paging were only read, in third-party clients. Filters on security logs are unconfirmed.
omitted:
  - A login with a password, whose route and cookies differ between versions.
  - The table of live sessions, whose route and filters changed in 7.6.
  - Changes to policies and address objects.
  - More than 1,000 log entries in one search.

hosts:
  api: {description: "The firewall's management address, such as https://fortigate.example.com."}
settings:
  vdom: {description: The virtual domain., default: root}
  log_source: {description: "Where the logs are kept: disk, memory, fortianalyzer or forticloud.", default: disk}
credentials:
  token: {description: The token of a REST API administrator.}
auth:
  - headers: {Authorization: "Bearer {{ credentials.token }}"}
query: {vdom: "{{ settings.vdom }}"}
errors:
  - when: status == 200 && body.status == "error"
test: {operation: get_system_status}

operations:
  search_traffic_logs:
    description: Search the firewall's traffic logs for connections, allowed or denied, from or to an IP address.
    effect: read
    parameters:
      <<: &log_filters
        ip: {description: "An IP address, as the source or the destination.", format: ipv4, pattern: &address "^[0-9a-fA-F:.]+$"}
        filter: {description: "A further condition, such as dstport==443. A comma between two means either."}
        since: {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 24h}
      action: {description: "Only this action, such as deny or accept.", pattern: "^[a-z_-]+$"}
    steps:
      - &logs
        request: GET /api/v2/log/{{ settings.log_source }}/traffic/forward
        query:
          rows: "{{ math.least(args.limit, 1000) }}"
          session_id: "{{ previous.body.session_id }}"
          filter:
            - _metadata.timestamp>={{ millis(moment(args.since)) }}
            - srcip=={{ args.ip }},dstip=={{ args.ip }}
            - action=={{ args.action }}
            - "{{ args.filter }}"
        until: body.?ready.orValue(true) && int(body.?completed.orValue(100)) >= 100
        items: body.results
        more: size(body.results) >= math.least(args.limit, 1000) || size(body.results) < body.total_lines

  search_security_logs:
    description: Search the firewall's threat logs for intrusions (IPS), viruses, blocked web sites and DNS requests.
    effect: read
    parameters:
      <<: *log_filters
      kind: {description: Which log., enum: [ips, virus, webfilter, dns, app-ctrl, anomaly, dlp, waf], default: ips}
      action: {description: Only entries with this action., pattern: "^[a-z_-]+$"}
    steps:
      - {<<: *logs, request: "GET /api/v2/log/{{ settings.log_source }}/{{ args.kind }}"}

  search_event_logs:
    description: Search the firewall's event logs for VPN logins, user authentication and administrators' activity.
    effect: read
    parameters:
      kind: {description: Which log., enum: [system, vpn, user, endpoint, ha], default: system}
      filter: {description: "A condition, as FIELD==VALUE. A comma between two means either."}
      since: {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 24h}
    steps:
      - <<: *logs
        request: GET /api/v2/log/{{ settings.log_source }}/event/{{ args.kind }}
        query:
          rows: "{{ math.least(args.limit, 1000) }}"
          session_id: "{{ previous.body.session_id }}"
          filter: ["_metadata.timestamp>={{ millis(moment(args.since)) }}", "{{ args.filter }}"]

  list_policies:
    description: List the firewall's policy rules, with their interfaces, addresses, services and actions.
    effect: read
    limit: 200
    steps:
      - request: GET /api/v2/cmdb/firewall/policy
        query:
          start: "{{ page.offset }}"
          count: "{{ page.size }}"
          format: policyid|name|status|action|srcintf|dstintf|srcaddr|dstaddr|service|schedule|comments
        items: body.results
        more: size(body.results) >= page.size || body.limit_reached == true
        paging: {style: offset}

  check_policy_match:
    description: Find which firewall policy would allow or deny traffic from one address to another.
    effect: read
    parameters:
      interface: {description: "The interface that the traffic comes in on, such as port1.", required: true}
      source: {description: The source IPv4 address., required: true, format: ipv4}
      destination: {description: The destination IPv4 address., required: true, format: ipv4}
      port: {type: integer, description: The destination port., minimum: 0, maximum: 65535}
      protocol: {description: "The protocol, such as tcp or udp.", default: tcp}
    steps:
      - request: GET /api/v2/monitor/firewall/policy-lookup
        query:
          srcintf: "{{ args.interface }}"
          sourceip: "{{ args.source }}"
          dest: "{{ args.destination }}"
          destport: "{{ args.port }}"
          protocol: "{{ args.protocol }}"
    result: "{{ body.results }}"

  list_vpn_sessions:
    description: List the users who are connected to the SSL VPN now.
    effect: read
    limit: 200
    steps:
      - {request: GET /api/v2/monitor/vpn/ssl, items: body.results, more: "false"}

  list_banned_ips:
    description: List the IP addresses that are banned, blocked or quarantined at the firewall.
    effect: read
    limit: 200
    steps:
      - {request: GET /api/v2/monitor/user/banned, items: body.results, more: "false"}

  block_ip:
    description: Block traffic from an IP address at the firewall at once, by banning or quarantining it.
    effect: write
    undo: {call: unblock_ip}
    parameters:
      ip: &ip {description: The IP address., required: true, format: ipv4, pattern: *address}
      seconds: {type: integer, description: How long the ban lasts; 0 for no end., minimum: 0, default: 0}
    steps:
      - request: POST /api/v2/monitor/user/banned/add_users
        json: {ip_addresses: ["{{ args.ip }}"], expiry: "{{ args.seconds }}"}
    result: {banned: "{{ args.ip }}"}

  unblock_ip:
    description: Unblock an IP address at the firewall, by lifting its ban or quarantine.
    effect: write
    idempotent: true
    parameters:
      ip: *ip
    steps:
      - request: POST /api/v2/monitor/user/banned/clear_users
        json: {ip_addresses: ["{{ args.ip }}"]}
    result: {unbanned: "{{ args.ip }}"}

  close_sessions:
    description: Drop the live connections that an IPv4 address has open through the firewall.
    effect: write
    destructive: true
    parameters:
      source:
        description: The source address.
        required: true
        format: ipv4
        # Every filter is optional to the API, so 0.0.0.0 or a malformed address must not be taken for none.
        pattern: &ipv4 '^(25[0-5]|2[0-4]\d|1\d\d|[1-9]\d?)(\.(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)){3}$'
      destination: {description: Only connections to this address., format: ipv4, pattern: *ipv4}
    steps:
      - request: POST /api/v2/monitor/firewall/session/close-multiple
        json: {saddr: "{{ args.source }}", daddr: "{{ args.destination }}"}

  get_system_status:
    description: Get the firewall's name, model, serial number and firmware version.
    effect: read
    steps:
      - request: GET /api/v2/monitor/system/status
