derived_from: DarktraceClient in the SOAR connector; auth.py, DeviceSearch and Antigena in darktrace-sdk.
server:
  credentials: {public_token: public-token, private_token: private-token}
each_request:
  headers:
    DTAPI-Token: public-token
    DTAPI-Date: {$regex: '\d{4}-\d\d-\d\d \d\d:\d\d:\d\d'}
    DTAPI-Signature:
      $hmac: &signed {algorithm: sha1, encoding: hex, key: private-token, message: "{decoded_target}\npublic-token\n{header[DTAPI-Date]}"}
cases:
  - call: list_model_breaches
    with: {since: "2026-01-01", until: "2026-01-02", device_id: 4, min_score: 0.6}
    exchanges:
      - request: GET /modelbreaches
        query: {starttime: 1767225600000, endtime: 1767312000000, did: 4, minscore: 0.6, includeacknowledged: false}
        reply: {json: [{pbid: 9, score: 0.8, model: {then: {name: Beaconing}}, device: {did: 4}}]}
    result: {items: [{pbid: 9, model: Beaconing, device: {did: 4}}]}

  - call: get_breach_connections
    with: {breach_id: 9}
    exchanges: [{request: GET /details, query: {pbid: 9}, reply: {json: [{action: connection}]}}]
    result: {items: [{action: connection}]}

  - call: list_incidents
    with: {include_acknowledged: true}
    exchanges:
      - request: GET /aianalyst/incidentevents
        query: {starttime: {$regex: '\d{13}'}, endtime: {$regex: '\d{13}'}, includeacknowledged: true}
        reply: {json: [{title: Possible C2}]}
    result: {items: [{title: Possible C2}]}

  - call: search_devices
    with: {hostname: web-1, tag: Domain Controller}
    exchanges:
      - request: GET /devicesearch
        query: {count: 50, offset: 0, query: 'tag:"Domain Controller" hostname:"web-1"'}
        reply: {json: {totalCount: 2, devices: [{did: 4}]}}
      - request: GET /devicesearch
        query: {count: 50, offset: 1, query: 'tag:"Domain Controller" hostname:"web-1"'}
        reply: {json: {totalCount: 2, devices: [{did: 5}]}}
    result: {truncated: false, items: [{did: 4}, {did: 5}]}

  - call: search_devices
    with: {hostname: 'a" or "b'}
    exchanges: []
    state: failed
    reason: the character " cannot go here

  - call: get_device_summary
    with: {device_id: 4}
    exchanges: [{request: GET /devicesummary, query: {did: 4}, reply: {json: {data: {devices: {did: 4}}}}}]
    result: {data: {devices: {did: 4}}}

  - call: get_device_summary
    with: {device_id: 4}
    exchanges: [{request: GET /devicesummary, query: {did: 4}, reply: {status: 400, json: {devicesummary: bad signature}}}]
    state: failed
    reason: bad signature

  - call: acknowledge_breach
    with: {breach_id: 9}
    exchanges:
      - request: POST /modelbreaches/9/acknowledge
        headers: &with_body
          DTAPI-Signature: {$hmac: {<<: *signed, message: "{target}?{body}\npublic-token\n{header[DTAPI-Date]}"}}
        form: {acknowledge: true}
        reply: &done {json: {response: SUCCESS}}
    result: {response: SUCCESS}

  - call: unacknowledge_breach
    with: {breach_id: 9}
    exchanges: [{request: POST /modelbreaches/9/unacknowledge, headers: *with_body, form: {unacknowledge: true}, reply: *done}]
    result: {response: SUCCESS}

  - call: comment_on_breach
    with: {breach_id: 9, comment: café "closed"}
    exchanges: [{request: POST /modelbreaches/9/comments, headers: *with_body, json: {message: café "closed"}, reply: *done}]
    result: {response: SUCCESS}

  - call: tag_device
    with: {device_id: 4, tag: High Risk, seconds: 60}
    exchanges:
      - request: POST /tags/entities
        headers:
          DTAPI-Signature:
            $hmac: {<<: *signed, message: "/tags/entities?did=4&duration=60&tag=High Risk\npublic-token\n{header[DTAPI-Date]}"}
        form: {did: 4, tag: High Risk, duration: 60}
        reply: *done
    result: {response: SUCCESS}

  - call: untag_device
    with: {device_id: 4, tag: High Risk}
    exchanges: [{request: DELETE /tags/entities, query: {did: 4, tag: High Risk}, reply: *done}]
    result: {response: SUCCESS}

  - call: quarantine_device
    with: {device_id: 4}
    exchanges:
      - request: POST /antigena/manual
        headers: *with_body
        json: {did: 4, action: quarantine, duration: 3600, reason: ""}
        reply: {json: {code: 31}}
    result: {code: 31}

  - call: clear_response_action
    with: {action_id: 31}
    exchanges: [{request: POST /antigena, headers: *with_body, json: {codeid: 31, clear: true}, reply: *done}]
    result: {response: SUCCESS}
