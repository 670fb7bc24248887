derived_from: What the vendor's SDK, pytmv1, sends; the alert filters that its MCP server describes.
server:
  credentials: {token: the-token}
each_request:
  headers: {Authorization: Bearer the-token}
cases:
  - call: search_alerts
    with: {severity: high, status: Open, since: "2026-01-01"}
    exchanges:
      - request: GET /v3.0/workbench/alerts
        query: {startDateTime: &since "2026-01-01T00:00:00Z", orderBy: createdDateTime desc}
        headers: &filter {TMV1-Filter: severity eq 'high' and status eq 'Open'}
        reply: {json: {totalCount: 2, count: 1, items: [{id: WB-1}], nextLink: "<url:api>/v3.0/workbench/alerts?skipToken=s2"}}
      - request: GET /v3.0/workbench/alerts
        query: {skipToken: s2}
        headers: *filter
        reply: {json: {totalCount: 2, count: 1, items: [{id: WB-2}]}}
    result: {count: 2, total: 2, truncated: false}

  - call: search_alerts
    with: {hostname: web-1, indicator: 192.0.2.7, since: "2026-01-01"}
    exchanges:
      - request: GET /v3.0/workbench/alerts
        query: {startDateTime: *since, orderBy: createdDateTime desc}
        headers: {TMV1-Filter: "contains(impactScopeEntityValue,'web-1') and indicatorValue eq '192.0.2.7'"}
        reply: {json: {totalCount: 0, count: 0, items: null}}
    result: {count: 0}

  - call: get_alert
    with: {alert_id: WB-1}
    exchanges: [&alert {request: GET /v3.0/workbench/alerts/WB-1, reply: {headers: {ETag: '"v7"'}, json: {id: WB-1}}}]
    result: {id: WB-1}

  - call: update_alert
    with: &closing {alert_id: WB-1, status: Closed, finding: False Positive}
    exchanges:
      - *alert
      - &close
        request: PATCH /v3.0/workbench/alerts/WB-1
        headers: {If-Match: '"v7"'}
        json: {status: Closed, investigationResult: False Positive}
        reply: {status: 204}
    result: {status: 204}

  - call: update_alert
    with: *closing
    exchanges:
      - {<<: *alert, reply: {headers: {ETag: v7}, json: {id: WB-1}}}
      - {<<: *close, reply: {status: 412, json: {error: {code: ConditionNotMet, message: it has changed}}}}
    state: failed
    reason: it has changed

  - call: add_alert_note
    with: {alert_id: WB-1, note: seen}
    exchanges: [{request: POST /v3.0/workbench/alerts/WB-1/notes, json: {content: seen}, reply: {status: 201}}]
    result: {status: 201}

  - call: search_endpoints
    with: {hostname: web-1, ip: 10.0.0.5}
    exchanges:
      - request: GET /v3.0/eiqs/endpoints
        headers: {TMV1-Query: endpointName eq 'web-1' and ip eq '10.0.0.5'}
        reply: {json: {items: [{agentGuid: g1}]}}
    result: {items: [{agentGuid: g1}]}

  - call: search_endpoint_activity
    with: {hostname: web-1, ip: 192.0.2.7, since: "2026-01-01"}
    exchanges:
      - request: GET /v3.0/search/endpointActivities
        query: {startDateTime: *since, top: 500, mode: default}
        headers: &hunt {TMV1-Query: 'endpointHostName:"web-1" and dst:"192.0.2.7"'}
        reply: {json: {progressRate: 40, items: [], nextLink: "<url:api>/v3.0/search/endpointActivities?skipToken=s2"}}
      - {request: GET /v3.0/search/endpointActivities, query: {skipToken: s2}, headers: *hunt, reply: {json: {progressRate: 100, items: [{dpt: 443}]}}}
    result: {truncated: false, items: [{dpt: 443}]}

  - call: isolate_endpoint
    with: {hostname: web-1, reason: beaconing}
    exchanges:
      - request: POST /v3.0/response/endpoints/isolate
        json: [{endpointName: web-1, description: beaconing}]
        reply: &started
          status: 207
          json: [{status: 202, headers: [{name: Operation-Location, value: "<url:api>/v3.0/response/tasks/t1"}]}]
    result: &task {status: 202, task_id: t1}

  - call: isolate_endpoint
    with: {hostname: nobody}
    exchanges:
      - request: POST /v3.0/response/endpoints/isolate
        json: [{endpointName: nobody}]
        reply: {status: 207, json: [{status: 404, body: {error: {code: NotFound, message: no such endpoint}}}]}
    state: failed
    reason: no such endpoint

  - call: restore_endpoint
    with: {hostname: web-1}
    exchanges: [{request: POST /v3.0/response/endpoints/restore, json: [{endpointName: web-1}], reply: *started}]
    result: *task

  - call: block_indicator
    with: {type: domain, value: bad.example, reason: phishing}
    exchanges: [{request: POST /v3.0/response/suspiciousObjects, json: [{domain: bad.example, description: phishing}], reply: *started}]
    result: *task

  - call: unblock_indicator
    with: {type: domain, value: bad.example}
    exchanges: [{request: POST /v3.0/response/suspiciousObjects/delete, json: [{domain: bad.example}], reply: *started}]
    result: *task

  - call: block_indicator
    with: {type: ip, value: 192.0.2.7}
    exchanges: [{request: POST /v3.0/response/suspiciousObjects, json: [{ip: 192.0.2.7}], reply: *started}]
    result: *task

  - call: quarantine_email
    with: {message_id: <m1@bad.example>, mailbox: ana@corp.example}
    exchanges:
      - {request: POST /v3.0/response/emails/quarantine, json: [{messageId: <m1@bad.example>, mailBox: ana@corp.example}], reply: *started}
    result: *task

  - call: restore_email
    with: {message_id: <m1@bad.example>, mailbox: ana@corp.example}
    exchanges:
      - {request: POST /v3.0/response/emails/restore, json: [{messageId: <m1@bad.example>, mailBox: ana@corp.example}], reply: *started}
    result: *task

  - call: disable_account
    with: {user: ana}
    exchanges: [{request: POST /v3.0/response/domainAccounts/disable, json: [{accountName: ana}], reply: *started}]
    result: *task

  - call: enable_account
    with: {user: ana}
    exchanges: [{request: POST /v3.0/response/domainAccounts/enable, json: [{accountName: ana}], reply: *started}]
    result: *task

  - call: get_task
    with: {task_id: t1}
    exchanges:
      - {request: GET /v3.0/response/tasks/t1, reply: {json: {id: t1, action: collectFile, status: succeeded, password: zip-word}}}
    result: {status: succeeded, password: null}
