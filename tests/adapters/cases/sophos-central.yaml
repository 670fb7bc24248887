derived_from: The requests of the vendor's Postman collection; the sign-in also from api_client.py in its SIEM integration.
server:
  credentials: &credentials {client_id: the-client, client_secret: the-secret}
sign_in:
  - &token
    request: POST /api/v2/oauth2/token
    host: login
    form: {grant_type: client_credentials, scope: token, client_id: the-client, client_secret: the-secret}
    reply: {json: {access_token: sophos-token, expires_in: 3600}}
  - &whoami
    request: GET /whoami/v1
    host: global
    headers: {Authorization: Bearer sophos-token}
    reply: {json: {id: tenant-1, idType: tenant}}
each_request:
  headers: {Authorization: Bearer sophos-token, X-Tenant-ID: tenant-1}
cases:
  - call: search_alerts
    with: {severity: high, since: "2026-01-01"}
    exchanges:
      - request: GET /common/v1/alerts
        query: &alerts {severity: high, from: &from "2026-01-01T00:00:00.000Z", pageSize: 50}
        reply: {json: {items: [{id: a1}], pages: {nextKey: k2}}}
      - {request: GET /common/v1/alerts, query: {<<: *alerts, pageFromKey: k2}, reply: {json: {items: [{id: a2}], pages: {fromKey: k2}}}}
    result: {count: 2, truncated: false}

  - call: get_alert
    with: {alert_id: a1}
    server: {credentials: *credentials, settings: {tenant_id: tenant-2}}
    sign_in: &partner [*token, {<<: *whoami, reply: {json: {id: partner-1, idType: partner}}}]
    each_request: {headers: {Authorization: Bearer sophos-token, X-Tenant-ID: tenant-2}}
    exchanges: [{request: GET /common/v1/alerts/a1, reply: {json: {id: a1, allowedActions: [acknowledge]}}}]
    result: {allowedActions: [acknowledge]}

  - call: get_alert
    with: {alert_id: a1}
    sign_in: *partner
    exchanges: []
    state: failed
    reason: give settings.tenant_id

  - call: act_on_alert
    with: {alert_id: a1, message: seen}
    exchanges:
      - {request: POST /common/v1/alerts/a1/actions, json: {action: acknowledge, message: seen}, reply: {status: 201, json: {status: started}}}
    result: {status: started}

  - call: search_endpoints
    with: {hostname: web, ip: 10.0.0.5, user: ana, health: bad, isolated: true}
    exchanges:
      - request: GET /endpoint/v1/endpoints
        query: {hostnameContains: web, ipAddresses: 10.0.0.5, associatedPersonContains: ana, healthStatus: bad, isolationStatus: isolated, pageSize: 50}
        reply: {json: {items: [{id: e1}], pages: {size: 50}}}
    result: {items: [{id: e1}]}

  - call: isolate_endpoint
    with: {endpoint_id: e1, comment: beaconing}
    exchanges:
      - request: POST /endpoint/v1/endpoints/isolation
        json: {enabled: true, comment: beaconing, ids: [e1]}
        reply: &accepted {status: 202, json: {items: [{id: e1}]}}
    result: {items: [{id: e1}]}

  - call: release_endpoint
    with: {endpoint_id: e1}
    exchanges: [{request: POST /endpoint/v1/endpoints/isolation, json: {enabled: false, ids: [e1]}, reply: *accepted}]
    result: {items: [{id: e1}]}

  - call: scan_endpoint
    with: {endpoint_id: e1}
    exchanges: [{request: POST /endpoint/v1/endpoints/e1/scans, json: {}, reply: {status: 201, json: {status: requested}}}]
    result: {status: requested}

  - call: scan_endpoint
    with: {endpoint_id: e9}
    exchanges:
      - {request: POST /endpoint/v1/endpoints/e9/scans, json: {}, reply: {status: 404, json: {error: notFound, message: no such endpoint}}}
    state: failed
    reason: "notFound: no such endpoint"

  - call: block_hash
    with: {sha256: &hash 00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff, comment: a dropper}
    exchanges:
      - request: POST /endpoint/v1/settings/blocked-items
        json: {type: sha256, properties: {sha256: *hash}, comment: a dropper}
        reply: {status: 201, json: {id: b1}}
    result: {id: b1}

  - call: unblock_hash
    with: {sha256: *hash}
    exchanges:
      - request: GET /endpoint/v1/settings/blocked-items
        query: {page: 1, pageSize: 50}
        reply: {json: {items: {$repeat: 50, $of: {id: other-<n>, properties: {}}}}}
      - request: GET /endpoint/v1/settings/blocked-items
        query: {page: 2, pageSize: 50}
        reply: {json: {items: [{id: b0, properties: {sha256: ff}}, {id: b1, properties: {sha256: *hash}}]}}
      - {request: DELETE /endpoint/v1/settings/blocked-items/b1, reply: {json: {deleted: true}}}
    result: {removed: 1}

  - call: search_detections
    with: {severities: [9, 10], rule: R-1, since: "2026-01-01", limit: 150}
    exchanges:
      - request: POST /detections/v1/queries/detections
        json: {detectionRule: R-1, severity: [9, 10], sort: [{field: severity, direction: desc}], from: *from, to: &now {$regex: '.{19}\.000Z'}}
        reply: &started {status: 201, json: {id: r1, status: pending, result: notAvailable}}
      - {request: GET /detections/v1/queries/detections/r1, reply: {json: {id: r1, status: started, result: notAvailable}}}
      - {request: GET /detections/v1/queries/detections/r1, reply: &done {json: {id: r1, status: finished, result: succeeded}}}
      - request: GET /detections/v1/queries/detections/r1/results
        query: {page: 1, pageSize: 50}
        reply: {json: {items: {$repeat: 50, $of: {id: "d<n>"}}, pages: {current: 1, total: 2, items: 51}}}
      - request: GET /detections/v1/queries/detections/r1/results
        query: {page: 2, pageSize: 50}
        reply: {json: {items: [{id: last}], pages: {current: 2, total: 2, items: 51}}}
    result: {count: 51, truncated: false}

  - call: search_data_lake
    with: &hunt {query: select 1, since: "2026-01-01"}
    exchanges:
      - &run {request: POST /xdr-query/v1/queries/runs, json: {adHocQuery: {template: select 1}, from: *from, to: *now}, reply: *started}
      - {request: GET /xdr-query/v1/queries/runs/r1, reply: *done}
      - {request: GET /xdr-query/v1/queries/runs/r1/results, query: {pageSize: 50}, reply: {json: {items: [{one: 1}], pages: {size: 50}}}}
    result: {items: [{one: 1}]}

  - call: search_data_lake
    with: *hunt
    exchanges:
      - *run
      - {request: GET /xdr-query/v1/queries/runs/r1, reply: {json: {id: r1, status: finished, result: failed}}}
      - {request: POST /xdr-query/v1/queries/runs/r1/cancel, reply: {json: {id: r1}}}
    state: failed
    reason: the query ended as failed
