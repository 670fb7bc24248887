derived_from: >-
  The tables in falconpy's _endpoint folder and the builders in its _payload folder; ngsiem.py and spotlight.py in
  falcon-mcp; the replies to a poll in gofalcon and python-humio.
server:
  credentials: {client_id: the-client, client_secret: the-secret}
  settings: {member_cid: child}
sign_in:
  - request: POST /oauth2/token
    # The table does not list grant_type, which OAuth2 requires.
    form: {client_id: the-client, client_secret: the-secret, member_cid: child, grant_type: client_credentials}
    reply: {status: 201, json: {access_token: falcon-token, expires_in: 1799}}
each_request:
  headers: {Authorization: Bearer falcon-token}
cases:
  - call: search_alerts
    with: {hostname: "o'hara", severity: High, since: "2026-01-01"}
    exchanges:
      - request: POST /alerts/combined/alerts/v1
        json: &alerts
          filter: device.hostname:'o\'hara'+severity_name:'High'+created_timestamp:>='2026-01-01T00:00:00Z'
          sort: created_timestamp|desc
          limit: 50
        reply: {json: {errors: [], resources: [{composite_id: a}], meta: {pagination: {total: 2, after: next}}}}
      - request: POST /alerts/combined/alerts/v1
        json: {<<: *alerts, after: next}
        reply: {json: {errors: null, resources: [{composite_id: b}], meta: {pagination: {total: 2}}}}
    result: {truncated: false, total: 2, items: [{composite_id: a}, {composite_id: b}]}

  - call: get_alert
    with: {alert_id: "c:ind:1"}
    exchanges:
      - {request: POST /alerts/entities/alerts/v2, json: {composite_ids: ["c:ind:1"]}, reply: {json: {resources: [{tactic: Execution}]}}}
    result: {tactic: Execution}

  - call: update_alert
    with: {alert_id: "c:ind:1", status: closed, comment: benign}
    exchanges:
      - request: PATCH /alerts/entities/alerts/v3
        json:
          composite_ids: ["c:ind:1"]
          action_parameters: [{name: update_status, value: closed}, {name: append_comment, value: benign}]
        reply: {json: {meta: {trace_id: t}}}
    result: {meta: {trace_id: t}}

  - call: search_hosts
    with: {ip: 10.0.0.5, limit: 2}
    exchanges:
      - request: GET /devices/queries/devices/v1
        query: {filter: "local_ip:'10.0.0.5'", limit: 2, offset: 0}
        reply: {json: {resources: [d1], meta: {pagination: {total: 7}}}}
      - request: GET /devices/queries/devices/v1
        query: {filter: "local_ip:'10.0.0.5'", limit: 2, offset: 1}
        reply: {json: {resources: [d2], meta: {pagination: {total: 7}}}}
      - request: POST /devices/entities/devices/v2
        json: {ids: [d1, d2]}
        reply: {json: {resources: [{device_id: d1}, {device_id: d2}]}}
    result: {truncated: true, total: 7, items: [{device_id: d1}, {device_id: d2}]}

  - call: search_hosts
    with: {hostname: nobody}
    exchanges:
      - request: GET /devices/queries/devices/v1
        query: {filter: "hostname:'nobody'", limit: 50, offset: 0}
        reply: {json: {resources: [], meta: {pagination: {total: 0}}}}
    result: {count: 0, truncated: false}

  - call: get_host
    with: {device_id: d1}
    exchanges:
      - {request: POST /devices/entities/devices/v2, json: {ids: [d1]}, reply: {json: {resources: [{hostname: web-1}]}}}
    result: {hostname: web-1}

  - call: get_host_logins
    with: {device_id: d1}
    exchanges:
      - {request: POST /devices/combined/devices/login-history/v2, json: {ids: [d1]}, reply: {json: {resources: [{device_id: d1}]}}}
    result: {device_id: d1}

  - call: contain_host
    with: {device_id: d1}
    exchanges:
      - &contain
        request: POST /devices/entities/devices-actions/v2
        query: {action_name: contain}
        json: {ids: [d1]}
        reply: {status: 202, json: {resources: [{id: d1}], errors: []}}
    result: {resources: [{id: d1}]}

  - call: contain_host
    with: {device_id: d1}
    exchanges:
      - {<<: *contain, reply: {status: 404, json: {resources: [], errors: [{code: 404, message: no such device}]}}}
    state: failed
    reason: no such device

  - call: lift_containment
    with: {device_id: d1}
    exchanges: [{<<: *contain, query: {action_name: lift_containment}}]
    result: {resources: [{id: d1}]}

  - call: search_indicators
    with: {type: domain, value: bad.example}
    exchanges:
      - request: GET /iocs/combined/indicator/v1
        query: {filter: "type:'domain'+value:'bad.example'", limit: 50}
        reply: {json: {resources: [{id: i1}], meta: {pagination: {total: 1, after: given-anyway}}}}
    result: {truncated: false, items: [{id: i1}]}

  - call: block_hash
    with: {sha256: &hash 00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff}
    exchanges:
      - request: POST /iocs/entities/indicators/v1
        json:
          indicators:
            - {type: sha256, value: *hash, action: prevent, severity: high, platforms: [windows, mac, linux], applied_globally: true}
        reply: {status: 201, json: {resources: [{id: i2}]}}
    result: {id: i2}

  - call: unblock_hash
    with: {sha256: *hash}
    exchanges:
      - &by_hash
        request: GET /iocs/combined/indicator/v1
        query: {filter: "type:'sha256'+value:'00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff'"}
        reply: {json: {resources: [{id: i2, action: prevent}]}}
      - {request: DELETE /iocs/entities/indicators/v1, query: {ids: i2}, reply: {json: {resources: [i2]}}}
    result: {unblocked: *hash}

  - call: unblock_hash
    with: {sha256: *hash}
    exchanges: [{<<: *by_hash, reply: {json: {resources: [{id: i3, action: allow}]}}}]
    state: failed
    reason: does not block it

  - call: unblock_hash
    with: {sha256: *hash}
    exchanges: [{<<: *by_hash, reply: {json: {resources: []}}}]
    state: failed
    reason: not exactly one

  - call: search_vulnerabilities
    with: {cve: CVE-2024-3094}
    exchanges:
      - request: GET /spotlight/combined/vulnerabilities/v1
        query: {filter: "status:!'closed'+cve.id:['CVE-2024-3094']", facet: host_info, limit: 50}
        reply: {json: {resources: [{aid: d1}], meta: {pagination: {total: 1, after: ""}}}}
    result: {items: [{aid: d1}]}

  - call: search_events
    with: &hunt {query: head(5), since: "2026-01-01T01:00:00+01:00"}
    exchanges:
      - &submit
        request: POST /humio/api/v1/repositories/search-all/queryjobs
        json: {queryString: head(5), start: 1767225600000}
        reply: {json: {id: job-1}}
      - {request: GET /humio/api/v1/repositories/search-all/queryjobs/job-1, reply: {json: {done: false, events: []}}}
      - {request: GET /humio/api/v1/repositories/search-all/queryjobs/job-1, reply: {json: {done: true, events: [{aid: d1}]}}}
    result: {truncated: false, items: [{aid: d1}]}

  - call: search_events
    with: *hunt
    exchanges:
      - *submit
      - request: GET /humio/api/v1/repositories/search-all/queryjobs/job-1
        reply: {json: {done: true, cancelled: false, events: [{aid: d1}], metaData: {extraData: {hasMoreEvents: "true"}}}}
    result: {truncated: true, count: 1}

  - call: search_events
    with: *hunt
    exchanges:
      - *submit
      - {request: GET /humio/api/v1/repositories/search-all/queryjobs/job-1, reply: {json: {done: true, cancelled: true, events: []}}}
      - {request: DELETE /humio/api/v1/repositories/search-all/queryjobs/job-1, reply: {status: 204}}
    state: failed
    reason: the search was cancelled
