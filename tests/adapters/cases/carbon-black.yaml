derived_from: What the vendor's Python SDK sends, apart from its request to validate a process query.
server:
  credentials: {api_id: KEYID, api_secret: the-secret}
  settings: {org_key: ORG}
each_request:
  headers: {X-Auth-Token: the-secret/KEYID}
cases:
  - call: search_alerts
    with: {hostname: web-1, minimum_severity: 7, since: "2026-01-01"}
    exchanges:
      - request: POST /api/alerts/v7/orgs/ORG/alerts/_search
        json: &alerts
          query: device_name:web\-1
          criteria: {minimum_severity: 7}
          time_range: &range {start: "2026-01-01T00:00:00.000000Z", end: {$regex: '[-\d]{10}T[:\d]{8}\.\d{6}Z'}}
          sort: [{field: backend_timestamp, order: DESC}]
          rows: 50
        reply: {json: {num_found: 3, results: [{id: a1}, {id: a2}]}}
      - request: POST /api/alerts/v7/orgs/ORG/alerts/_search
        json: {<<: *alerts, start: 3}
        reply: {json: {num_found: 3, results: [{id: a3}]}}
    result: {count: 3, total: 3, truncated: false}

  - call: get_alert
    with: {alert_id: a1}
    exchanges: [{request: GET /api/alerts/v7/orgs/ORG/alerts/a1, reply: {json: {id: a1, severity: 8}}}]
    result: {severity: 8}

  - call: get_alert
    with: {alert_id: a9}
    exchanges:
      - {request: GET /api/alerts/v7/orgs/ORG/alerts/a9, reply: {status: 404, json: {error_code: NOT_FOUND, message: no such alert}}}
    state: failed
    reason: no such alert

  - call: update_alert
    with: &closing {alert_id: a1, status: CLOSED, determination: FALSE_POSITIVE, closure_reason: RESOLVED, note: a test}
    exchanges:
      - &close
        request: POST /api/alerts/v7/orgs/ORG/alerts/workflow
        json: {criteria: {id: [a1]}, status: CLOSED, determination: FALSE_POSITIVE, closure_reason: RESOLVED, note: a test}
        reply: {json: {request_id: "77"}}
      - {request: GET /jobs/v1/orgs/ORG/jobs/77, reply: {json: {id: 77, status: IN_PROGRESS}}}
      - {request: GET /jobs/v1/orgs/ORG/jobs/77, reply: {json: {id: 77, status: COMPLETED}}}
    result: {status: COMPLETED}

  - call: update_alert
    with: *closing
    exchanges: [*close, {request: GET /jobs/v1/orgs/ORG/jobs/77, reply: {json: {id: 77, status: FAILED}}}]
    state: failed
    reason: the job that changes the alert failed

  - call: add_alert_note
    with: {alert_id: a1, note: seen}
    exchanges: [{request: POST /api/alerts/v7/orgs/ORG/alerts/a1/notes, json: {note: seen}, reply: {json: {id: n1}}}]
    result: {id: n1}

  - call: search_devices
    with: {hostname: web1, status: ACTIVE}
    exchanges:
      - request: POST /appservices/v6/orgs/ORG/devices/_search
        json: {query: "name:web1", criteria: {status: [ACTIVE]}, rows: 50}
        reply: {json: {num_found: 1, results: [{id: 5, quarantined: false, uninstall_code: UC1, activation_code: AC1}]}}
    result: {items: [{id: 5, quarantined: false, uninstall_code: null, activation_code: null}]}

  - call: search_processes
    with: {ip: 192.0.2.7, query: "process_name:curl OR process_name:wget", since: "2026-01-01"}
    exchanges:
      - request: POST /api/investigate/v2/orgs/ORG/processes/search_jobs
        json: {query: "netconn_ipv4:192.0.2.7 AND (process_name:curl OR process_name:wget)", time_range: *range, rows: 10000}
        reply: {json: {job_id: j1}}
      - &poll
        request: GET /api/investigate/v2/orgs/ORG/processes/search_jobs/j1/results
        query: {start: 0, rows: 0}
        reply: {json: {contacted: 0, completed: 0}}
      - {<<: *poll, reply: {json: {contacted: 4, completed: 3}}}
      - {<<: *poll, reply: {json: {contacted: 4, completed: 4}}}
      - {<<: *poll, query: {start: 0, rows: 50}, reply: {json: {num_found: 1, num_available: 1, results: [{process_pid: [9]}]}}}
    result: {truncated: false, items: [{process_pid: [9]}]}

  - call: search_processes
    with: {user: ana, since: "2026-01-01"}
    exchanges:
      - request: POST /api/investigate/v2/orgs/ORG/processes/search_jobs
        json: {query: "process_username:ana", time_range: *range, rows: 10000}
        reply: {json: {job_id: j1}}
      - {<<: *poll, reply: &nothing {json: {contacted: 0, completed: 0, num_found: 0, results: [], message: No data available}}}
      - {<<: *poll, query: {start: 0, rows: 50}, reply: *nothing}
    result: {count: 0}

  - call: quarantine_device
    with: {device_id: 5}
    exchanges:
      - &action
        request: POST /appservices/v6/orgs/ORG/device_actions
        json: {action_type: QUARANTINE, device_id: [5], options: {toggle: "ON"}}
        reply: {status: 204}
    result: {status: 204}

  - call: release_device
    with: {device_id: 5}
    exchanges: [{<<: *action, json: {action_type: QUARANTINE, device_id: [5], options: {toggle: "OFF"}}}]
    result: {status: 204}

  - call: scan_device
    with: {device_id: 5}
    exchanges: [{<<: *action, json: {action_type: BACKGROUND_SCAN, device_id: [5], options: {toggle: "ON"}}}]
    result: {status: 204}

  - call: ban_hash
    with: {sha256: &hash 00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff, filename: bad.exe}
    exchanges:
      - request: POST /appservices/v6/orgs/ORG/reputations/overrides
        json: {override_list: BLACK_LIST, override_type: SHA256, sha256_hash: *hash, filename: bad.exe}
        reply: {json: {id: r1}}
    result: {id: r1}

  - call: unban_hash
    with: {sha256: *hash}
    exchanges:
      - &bans
        request: POST /appservices/v6/orgs/ORG/reputations/overrides/_search
        json: {query: *hash, criteria: {override_list: BLACK_LIST, override_type: SHA256}}
        reply: {json: {num_found: 2, results: [&other_ban {id: r0, sha256_hash: ff}, {id: r1, sha256_hash: *hash}]}}
      - {request: DELETE /appservices/v6/orgs/ORG/reputations/overrides/r1, reply: {status: 204}}
    result: {unbanned: *hash}

  - call: unban_hash
    with: {sha256: *hash}
    exchanges: [{<<: *bans, reply: {json: {num_found: 1, results: [*other_ban]}}}]
    state: failed
    reason: no ban of that hash
