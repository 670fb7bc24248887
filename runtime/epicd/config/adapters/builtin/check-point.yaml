kind: Adapter
name: check-point
product: Check Point Quantum Management
description: Firewall policy and logs, through the Security Management API.
sources:
  - {name: CheckPointSW/cp_mgmt_api_python_sdk, revision: "5db24fe", files: [cpapi/mgmt_api.py, examples_python3/clone_host.py]}
  - name: CheckPointSW/mcp-servers
    revision: "296c71a"
    files: [packages/management-logs/src/index.ts, packages/management/src/index.ts, packages/infra/src/api-client.ts]
  - name: CheckPointSW/CheckPointAnsibleMgmtCollection
    revision: "21fd0d2"
    files:
      - plugins/module_utils/checkpoint.py
      - plugins/modules/cp_mgmt_access_layer_facts.py
      - plugins/modules/cp_mgmt_access_rule_facts.py
      - plugins/modules/cp_mgmt_host.py
      - plugins/modules/cp_mgmt_install_policy.py
      - plugins/modules/cp_mgmt_objects_facts.py
      - plugins/modules/cp_mgmt_where_used.py
checked: >-
  Login, object and layer lists and policy installation compared with what the vendor's SDK sends to a loopback
  server; it adds an API version and default login flags. The rest compared by reading with its sources. Pages of logs
  and removing a group's member follow other public clients. The codes of an expired session are unconfirmed.
omitted:
  - Changes to rules, and scripts on gateways.
  - Threat prevention profiles and indicators.

hosts:
  api: {description: "The management server, such as https://mgmt.example.com; for Smart-1 Cloud, with the path before /web_api."}
settings:
  domain: {description: "The domain, on a Multi-Domain server.", optional: true}
  block_group: {description: "The network group of block_ip. It must exist, and a drop rule must match it.", default: blocked}
credentials:
  api_key: {description: An administrator's API key.}
  username: {description: "With password, in place of api_key.", secret: false}
  password: {description: The administrator's password.}
auth:
  - &session
    login:
      - &login
        request: POST /web_api/login
        json: {api-key: "{{ credentials.api_key }}", domain: "{{ settings.domain }}"}
        keep: {sid: body.sid}
        expires: body["session-timeout"]
    headers: {X-chkp-sid: "{{ session.sid }}"}
    logout: {request: POST /web_api/logout, json: {}}
  - <<: *session
    login:
      - <<: *login
        json: {user: "{{ credentials.username }}", password: "{{ credentials.password }}", domain: "{{ settings.domain }}"}
errors:
  - when: body.code in ["generic_err_wrong_session_id", "generic_err_session_expired"]
    message: "{{ body.message }}"
    means: expired
  - when: status >= 400 && status != 401 && status != 429 && status < 500 && has(body.message)
    message: {$join: "; ", $of: ["{{ body.message }}", "{{ body.errors.map(one, one.message).join('; ') }}"]}
test: {operation: list_gateways, arguments: {limit: 1}}

operations:
  search_logs:
    description: Search the firewall's traffic and threat logs, such as drops and IPS events, for an IP address or a user.
    effect: read
    parameters:
      ip: {description: "An IP address, as the source or the destination.", format: ipv4, pattern: &address "^[0-9a-fA-F:.]+$"}
      user: {description: A user's name.}
      filter: {description: "A further filter as SmartConsole takes it, such as blade:IPS AND action:drop."}
      kind: {description: "logs, or audit for administrators' changes.", enum: [logs, audit], default: logs}
      since: {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 24h}
      until: {description: The latest time., format: date-time, default: now}
    steps:
      - request: POST /web_api/show-logs
        json:
          new-query:
            type: "{{ args.kind }}"
            time-frame: custom
            custom-start: "{{ moment(args.since) }}"
            custom-end: "{{ moment(args.until) }}"
            max-logs-per-request: "{{ page.size }}"
            filter:
              $join: " AND "
              $of:
                - (src:{{ args.ip }} OR dst:{{ args.ip }})
                - user:"{{ without(args.user, '"\\') }}"
                - ({{ raw(args.filter) }})
        items: body.logs
        more: size(body.logs) >= page.size
        paging:
          style: cursor
          # Each page has the same query-id, which alone would be taken for a loop.
          cursor: '[body["query-id"], uuid()]'
          later: {json: {query-id: "{{ page.cursor[0] }}"}}

  search_objects:
    description: Find the firewall's host, network, group and service objects by name or by IP address.
    effect: read
    parameters:
      text: {description: "Part of a name, or an IP address.", required: true}
      type: {description: "Only objects of this type, such as host, network or group."}
    steps:
      - &listing
        request: POST /web_api/show-objects
        json:
          <<: &page {limit: "{{ page.size }}", offset: "{{ page.offset }}", details-level: standard}
          filter: "{{ args.text }}"
          type: "{{ args.type }}"
        items: body.objects
        total: body.total
        paging: {style: offset}

  get_object_usage:
    description: Find the firewall rules and groups in which an object is used.
    effect: read
    parameters:
      name: {description: The object's name., required: true}
    steps:
      - {request: POST /web_api/where-used, json: {name: "{{ args.name }}"}}

  list_access_layers:
    description: List the layers of the firewall's access control policy.
    effect: read
    steps:
      - {<<: *listing, request: POST /web_api/show-access-layers, json: *page, items: 'body["access-layers"]'}

  list_access_rules:
    description: List or search the firewall's access rules, with their sources, destinations, services and actions.
    effect: read
    parameters:
      layer: {description: "The policy layer, as list_access_layers shows it.", default: Network}
      filter: {description: "A search as SmartConsole takes it, such as an IP address or an object's name."}
    steps:
      - <<: *listing
        request: POST /web_api/show-access-rulebase
        json: {<<: *page, name: "{{ args.layer }}", filter: "{{ args.filter }}", use-object-dictionary: false}
        # Offsets count rules, which a section holds in a rulebase of its own.
        items: "body.rulebase.map(one, one.type == 'access-section' ? one.?rulebase.orValue([]) : [one]).flatten()"
        each:
          number: '{{ row["rule-number"] }}'
          uid: "{{ row.uid }}"
          name: "{{ row.name }}"
          enabled: "{{ row.enabled }}"
          source: "{{ row.source.map(one, one.name) }}"
          source_negated: '{{ row["source-negate"] }}'
          destination: "{{ row.destination.map(one, one.name) }}"
          destination_negated: '{{ row["destination-negate"] }}'
          service: "{{ row.service.map(one, one.name) }}"
          service_negated: '{{ row["service-negate"] }}'
          action: "{{ row.action.name }}"
          comments: "{{ row.comments }}"

  list_gateways:
    description: List the firewall gateways and servers, with their versions and the policy that is installed on each.
    effect: read
    steps:
      - <<: *listing
        request: POST /web_api/show-gateways-and-servers
        json: {<<: *page, details-level: full}
        each:
          name: "{{ row.name }}"
          type: "{{ row.type }}"
          ip: '{{ row["ipv4-address"] }}'
          version: "{{ row.version }}"
          policy: "{{ row.policy }}"

  block_ip:
    description: Block an IP address at the firewall, by adding it to the block group. It takes effect with install_policy.
    effect: write
    undo: {call: unblock_ip}
    parameters: &target
      ip: {description: The IP address., required: true, format: ipv4, pattern: *address}
    steps:
      - id: host
        effect: read
        request: POST /web_api/show-host
        json: {name: &host "blocked-{{ args.ip.replace(':', '-') }}"}
        accept: [404]
        errors:
          - when: status == 200 && !(args.ip.lowerAscii() in [body[?"ipv4-address"].orValue(""), body[?"ipv6-address"].orValue("")])
            message: the host object {{ body.name }} exists with another address
      - when: steps.host.status == 404
        request: POST /web_api/add-host
        json: {name: *host, ip-address: "{{ args.ip }}", ignore-warnings: true}  # another object may have the address
      - request: POST /web_api/set-group
        json: {name: "{{ settings.block_group }}", members: {add: *host}}
      - &publish {id: task, request: POST /web_api/publish, json: {}}
      - &wait
        id: state
        request: POST /web_api/show-task
        json: &task {task-id: '{{ steps.task.body["task-id"] }}', details-level: full}
        until: body.tasks.all(one, one.status != "in progress")
        errors:
          - {when: 'body.tasks.exists(one, one.status == "failed")', message: &why "{{ body.tasks }}"}
      # A failure while polling would say that nothing was done. After it, the outcome is unknown.
      - &partly
        when: steps.state.body.tasks.exists(one, !one.status.startsWith("succeeded"))
        effect: read
        request: POST /web_api/show-task
        json: *task
        errors: [{when: has(body.tasks), message: *why}]
    cleanup: &discard
      - {when: failed, request: POST /web_api/discard, json: {}}
    result: {ip: "{{ args.ip }}", added_to: "{{ settings.block_group }}", note: &note The gateways enforce it after install_policy.}

  unblock_ip:
    description: Unblock an IP address that block_ip added to the block group. It takes effect with install_policy.
    effect: write
    undo: {call: block_ip}
    idempotent: true
    parameters: *target
    steps:
      - request: POST /web_api/set-group
        json: {name: "{{ settings.block_group }}", members: {remove: *host}}
        errors:
          # With no such host object, the address was never blocked. A missing group has the same code.
          - when: body.code == "generic_err_object_not_found" && body.message.contains("[blocked-" + args.ip.replace(":", "-") + "]")
            means: done
      - *publish
      - *wait
      - *partly
    cleanup: *discard
    result: {ip: "{{ args.ip }}", removed_from: "{{ settings.block_group }}", note: *note}

  install_policy:
    description: Install or push a policy package to the firewall gateways, with every change that anyone has published.
    effect: write
    timeout: 15m
    parameters:
      package: {description: "The policy package, such as Standard.", required: true}
      gateways: {type: array, description: The names of the gateways or clusters., required: true}
    steps:
      - id: task
        request: POST /web_api/install-policy
        json: {policy-package: "{{ args.package }}", targets: "{{ args.gateways }}"}
      - *wait
      - *partly
    result: {installed: "{{ args.package }}", status: "{{ body.tasks[0].status }}"}
