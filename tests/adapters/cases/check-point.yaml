derived_from: >-
  login, api_call, gen_api_query and the wait for a task in the Python SDK; run_logs_query and get_next_query_page in
  the MCP servers; the argument tables of the Ansible modules.
server: {credentials: {api_key: cp-api-key}}
sign_in:
  - request: POST /web_api/login
    json: {api-key: cp-api-key}
    reply: &session {json: {sid: session-id, session-timeout: 600}}
each_request:
  headers: {X-chkp-sid: session-id}
sign_out:
  - {request: POST /web_api/logout, headers: {X-chkp-sid: session-id}, json: {}, reply: {json: {message: OK}}}
cases:
  - call: search_logs
    with: {ip: 10.0.0.5, user: Ana B, filter: "action:drop", since: "2026-01-01", until: "2026-01-02", limit: 500}
    exchanges:
      - request: POST /web_api/show-logs
        json:
          new-query:
            type: logs
            time-frame: custom
            custom-start: "2026-01-01T00:00:00Z"
            custom-end: "2026-01-02T00:00:00Z"
            max-logs-per-request: 100
            filter: (src:10.0.0.5 OR dst:10.0.0.5) AND user:"Ana B" AND (action:drop)
        reply: {json: {query-id: q1, logs: {$repeat: 100, $of: {id: a<n>}}}}
      - {request: POST /web_api/show-logs, json: {query-id: q1}, reply: {json: {query-id: q1, logs: {$repeat: 100, $of: {id: b<n>}}}}}
      - {request: POST /web_api/show-logs, json: {query-id: q1}, reply: {json: {query-id: q1, logs: [{id: c}]}}}
    result: {count: 201, truncated: false}

  - call: search_objects
    with: {text: 10.0.0.5, type: host}
    exchanges:
      - request: POST /web_api/show-objects
        json: {limit: 50, offset: 0, details-level: standard, filter: 10.0.0.5, type: host}
        reply: {json: {from: 1, to: 1, total: 1, objects: [{name: web-1}]}}
    result: {total: 1, items: [{name: web-1}]}

  - call: get_object_usage
    with: {name: web-1}
    exchanges: [{request: POST /web_api/where-used, json: {name: web-1}, reply: {json: {used-directly: {total: 2}}}}]
    result: {used-directly: {total: 2}}

  - call: get_object_usage
    with: {name: gone}
    exchanges:
      - request: POST /web_api/where-used
        json: {name: gone}
        reply: &missing {status: 404, json: {code: generic_err_object_not_found, message: There is no such object}}
    state: failed
    reason: "Not Found: There is no such object"

  - call: list_access_layers
    server: {credentials: {username: ana, password: cp-password}, settings: {domain: East}}
    sign_in: [{request: POST /web_api/login, json: {user: ana, password: cp-password, domain: East}, reply: *session}]
    exchanges:
      - request: POST /web_api/show-access-layers
        json: {limit: 50, offset: 0, details-level: standard}
        reply: {json: {total: 1, access-layers: [{name: Network}]}}
    result: {items: [{name: Network}]}

  - call: list_access_rules
    exchanges:
      - request: POST /web_api/show-access-rulebase
        json: &rules {name: Network, limit: 50, offset: 0, details-level: standard, use-object-dictionary: false}
        reply:
          json:
            to: 2
            total: 3
            rulebase:
              - type: access-section
                rulebase:
                  - {type: access-rule, rule-number: 1, source: [{name: blocked}], action: {name: Drop}}
                  - {type: access-rule, rule-number: 2}
      - request: POST /web_api/show-access-rulebase
        json: {<<: *rules, offset: 2}
        reply: {json: {to: 3, total: 3, rulebase: [{type: access-rule, rule-number: 3}]}}
    result: {truncated: false, items: [{number: 1, source: [blocked], action: Drop}, {number: 2}, {number: 3}]}

  - call: list_gateways
    exchanges:
      - request: POST /web_api/show-gateways-and-servers
        json: {limit: 50, offset: 0, details-level: full}
        reply: {json: {total: 1, objects: [{name: gw-1, ipv4-address: 10.0.0.1}]}}
    result: {items: [{name: gw-1, ip: 10.0.0.1}]}

  - call: block_ip
    with: {ip: 203.0.113.9}
    exchanges:
      - &unknown {request: POST /web_api/show-host, json: {name: blocked-203.0.113.9}, reply: *missing}
      - &host
        request: POST /web_api/add-host
        json: {name: blocked-203.0.113.9, ip-address: 203.0.113.9, ignore-warnings: true}
        reply: &object {json: {uid: u1}}
      - &add {request: POST /web_api/set-group, json: {name: blocked, members: {add: blocked-203.0.113.9}}, reply: *object}
      - &publish {request: POST /web_api/publish, json: {}, reply: {json: {task-id: t1}}}
      - &poll {request: POST /web_api/show-task, json: {task-id: t1, details-level: full}, reply: {json: {tasks: [{status: in progress}]}}}
      - &done {<<: *poll, reply: {json: {tasks: [{status: succeeded}]}}}
    result: {added_to: blocked}

  - call: block_ip
    with: {ip: 203.0.113.9}
    exchanges: [{<<: *unknown, reply: {json: {uid: u1, ipv4-address: 203.0.113.9}}}, *add, *publish, *done]
    result: {added_to: blocked}

  - call: block_ip
    with: {ip: 203.0.113.9}
    exchanges:
      - {<<: *unknown, reply: {json: {name: blocked-203.0.113.9, ipv4-address: 10.0.0.1}}}
      - &discard {request: POST /web_api/discard, json: {}, reply: {json: {message: OK}}}
    state: failed
    reason: exists with another address

  - call: block_ip
    with: {ip: 203.0.113.9}
    exchanges:
      - *unknown
      - *host
      - {<<: *add, reply: *missing}
      - *discard
    state: unknown
    reason: There is no such object

  - call: unblock_ip
    with: {ip: 203.0.113.9}
    exchanges:
      - {request: POST /web_api/set-group, json: {name: blocked, members: {remove: blocked-203.0.113.9}}, reply: *object}
      - *publish
      - *done
    result: {removed_from: blocked}

  - call: unblock_ip
    with: {ip: 203.0.113.9}
    exchanges:
      - &remove
        request: POST /web_api/set-group
        json: {name: blocked, members: {remove: blocked-203.0.113.9}}
        reply: {status: 404, json: {code: generic_err_object_not_found, message: "Requested object [blocked-203.0.113.9] not found"}}
      - *publish
      - *done
    result: {removed_from: blocked}

  - call: unblock_ip
    with: {ip: 203.0.113.9}
    exchanges:
      - {<<: *remove, reply: {status: 404, json: {code: generic_err_object_not_found, message: "Requested object [blocked] not found"}}}
      - {request: POST /web_api/discard, json: {}}
    state: failed
    reason: "[blocked] not found"

  - call: install_policy
    with: {package: Standard, gateways: [gw-1]}
    exchanges:
      - &install {request: POST /web_api/install-policy, json: {policy-package: Standard, targets: [gw-1]}, reply: {json: {task-id: t1}}}
      - *done
    result: {installed: Standard, status: succeeded}

  - call: install_policy
    with: {package: Standard, gateways: [gw-1]}
    exchanges: [*install, {<<: *poll, reply: {json: {tasks: [{status: succeeded with warnings}]}}}]
    result: {installed: Standard, status: succeeded with warnings}

  - call: install_policy
    with: {package: Standard, gateways: [gw-1]}
    exchanges: [*install, {<<: *poll, reply: {json: {tasks: [{status: failed, comments: a rule hides another}]}}}]
    state: failed
    reason: a rule hides another

  - call: install_policy
    with: {package: Standard, gateways: [gw-1]}
    exchanges: [*install, &partly {<<: *poll, reply: {json: {tasks: [{status: partially succeeded}]}}}, *partly]
    state: unknown
    reason: partially succeeded
