derived_from: >-
  The handlers of the vendor's SOAR connector; the alert and data lake clients of its MCP server; the threat filters of
  the XSOAR and Elastic integrations; the polling loop of its DataSet add-on. The connector spells the scheme APIToken,
  sends some single ids as text, isolates and reconnects only active agents, and blocks a hash site by site, never
  globally. The MCP server also sends its filters' defaults, and viewType ALL, which it drops for a schema without it.
server:
  credentials: {token: the-token}
each_request:
  headers: {Authorization: ApiToken the-token}
cases:
  - call: search_threats
    with: {hash: 00112233445566778899AABBCCDDEEFF00112233, resolved: false, since: "2026-01-01"}
    exchanges:
      - request: GET /web/api/v2.1/threats
        query: &threats
          contentHashes: &hash 00112233445566778899aabbccddeeff00112233
          resolved: false
          createdAt__gte: "2026-01-01T00:00:00.000000Z"
          sortBy: updatedAt
          sortOrder: desc
          limit: 50
        reply: {json: {data: [{id: "1"}], pagination: {totalItems: 2, nextCursor: c1}}}
      - request: GET /web/api/v2.1/threats
        query: {<<: *threats, cursor: c1}
        reply: {json: {data: [{id: "2"}], pagination: {totalItems: 2, nextCursor: null}}}
    result: {count: 2, total: 2, truncated: false}

  - call: get_threat
    with: {threat_id: "1"}
    exchanges: [{request: GET /web/api/v2.1/threats, query: {ids: "1"}, reply: {json: {data: [{threatInfo: {threatName: bad.exe}}]}}}]
    result: {threatInfo: {threatName: bad.exe}}

  - call: mitigate_threat
    with: {threat_id: "1", action: quarantine}
    exchanges:
      - request: POST /web/api/v2.1/threats/mitigate/quarantine
        json: {data: {}, filter: {ids: ["1"]}}
        reply: &one {json: {data: {affected: 1}}}
    result: {affected: 1}

  - call: mitigate_threat
    with: {threat_id: "1", action: un-quarantine}
    exchanges: [{request: POST /web/api/v2.1/threats/mitigate/un-quarantine, json: {data: {}, filter: {ids: ["1"]}}, reply: *one}]
    result: {affected: 1}

  - call: update_threat
    with: {threat_id: "1", status: resolved, verdict: false_positive}
    exchanges:
      - request: POST /web/api/v2.1/threats/incident
        # The connector spells tenant as text; XSOAR sends a boolean.
        json: {data: {analystVerdict: false_positive, incidentStatus: resolved}, filter: {ids: ["1"], tenant: true}}
        reply: *one
    result: {affected: 1}

  - call: search_agents
    with: {ip: 10.0.0.5}
    exchanges:
      - request: GET /web/api/v2.1/agents
        query: {query: 10.0.0.5, limit: 50}
        reply: {json: {data: [{id: "7", infected: false, licenseKey: LK1}], pagination: {totalItems: 1, nextCursor: null}}}
    result: {items: [{id: "7", infected: false, licenseKey: null}]}

  - call: isolate_agent
    with: {agent_id: "7"}
    exchanges:
      - &disconnect {request: POST /web/api/v2.1/agents/actions/disconnect, json: {data: {}, filter: {ids: ["7"]}}, reply: *one}
    result: {affected: 1}

  - call: isolate_agent
    with: {agent_id: "7"}
    exchanges: [{<<: *disconnect, reply: {json: {data: {affected: 0}}}}]
    state: failed
    reason: nothing was changed

  - call: reconnect_agent
    with: {agent_id: "7"}
    exchanges: [{<<: *disconnect, request: POST /web/api/v2.1/agents/actions/connect}]
    result: {affected: 1}

  - call: scan_agent
    with: {agent_id: "7"}
    exchanges: [{<<: *disconnect, request: POST /web/api/v2.1/agents/actions/initiate-scan}]
    result: {affected: 1}

  - call: block_hash
    with: {sha1: *hash, site_id: "3", description: a dropper}
    exchanges:
      - request: POST /web/api/v2.1/restrictions
        json: {data: {type: black_hash, value: *hash, osType: windows, description: a dropper, source: epicd}, filter: {siteIds: ["3"], tenant: true}}
        reply: {json: {data: [{id: "9"}]}}
    result: {items: [{id: "9"}]}

  - call: block_hash
    with: {sha1: *hash}
    exchanges:
      - request: POST /web/api/v2.1/restrictions
        json: {data: {type: black_hash, value: *hash, osType: windows, description: "", source: epicd}, filter: {tenant: true}}
        reply: {json: {data: [{id: "9"}]}}
    result: {items: [{id: "9"}]}

  - call: unblock_hash
    with: {sha1: *hash}
    exchanges:
      - &blocked
        request: GET /web/api/v2.1/restrictions
        query: &entry {type: black_hash, value: *hash}
        reply: {json: {data: [{id: "9"}], pagination: {totalItems: 1}}}
      - request: DELETE /web/api/v2.1/restrictions
        query: *entry
        json: {data: {type: black_hash, ids: ["9"]}}
        reply: {json: {data: {affected: 1}}}
    result: {affected: 1}

  - call: unblock_hash
    with: {sha1: *hash}
    exchanges: [{<<: *blocked, reply: {json: {data: [{id: "9"}, {id: "10"}], pagination: {totalItems: 2}}}}]
    state: failed
    reason: has 2 entries

  - call: block_hash
    with: {sha1: *hash, os: linux}
    exchanges:
      - request: POST /web/api/v2.1/restrictions
        json: {data: {type: black_hash, value: *hash, osType: linux, description: "", source: epicd}, filter: {tenant: true}}
        reply: {json: {data: [{id: "9"}]}}
    result: {count: 1}

  - call: search_alerts
    with: {severity: HIGH, since: "2026-01-01"}
    each_request: &bearer {headers: {Authorization: Bearer the-token}}
    exchanges:
      - request: POST /web/api/v2.1/unifiedalerts/graphql
        host: platform
        json:
          query: {$regex: 'query \(\$filters: \[FilterInput!\], \$first: Int!, \$after: String\) \{ alerts\(filters: \$filters, first: \$first, after: \$after\) .*'}
          variables:
            filters: [{fieldId: severity, stringEqual: {value: HIGH}}, {fieldId: createdAt, dateTimeRange: {start: 1767225600000}}]
            first: 50
        reply: {json: {data: {alerts: {edges: [{node: {id: a1}}], pageInfo: {hasNextPage: false, endCursor: c1}, totalCount: 1}}}}
    result: {total: 1, items: [{id: a1}]}

  - call: search_events
    with: &hunt {query: "| group n=count() by host", since: "2026-01-01", until: "2026-01-02"}
    each_request: *bearer
    exchanges:
      - &submit
        request: POST /sdl/v2/api/queries
        host: platform
        json:
          startTime: "1767225600000"
          endTime: "1767312000000"
          queryType: PQ
          queryPriority: LOW
          pq: {query: "| group n=count() by host", resultType: TABLE, frequency: LOW}
        reply: {headers: &tag {X-Dataset-Query-Forward-Tag: node-4}, json: {id: q1, stepsCompleted: 0, totalSteps: 2, data: null}}
      - &poll
        request: GET /sdl/v2/api/queries/q1
        host: platform
        headers: *tag
        query: {lastStepSeen: 0}
        reply: {json: {id: q1, stepsCompleted: 1, totalSteps: 2, data: {columns: [{name: host}, {name: "n"}], values: [[web-1, 1]]}}}
      - <<: *poll
        query: {lastStepSeen: 1}
        reply: {json: {id: q1, stepsCompleted: 2, totalSteps: 2, data: &table {columns: [{name: host}, {name: "n"}], values: [[web-1, 3]]}}}
      - &delete {request: DELETE /sdl/v2/api/queries/q1, host: platform, headers: *tag, reply: {status: 204}}
    result: {truncated: false, items: [{host: web-1, "n": 3}]}

  - call: search_events
    with: *hunt
    each_request: *bearer
    exchanges:
      - {<<: *submit, reply: {headers: *tag, json: {id: q1, stepsCompleted: 1, totalSteps: 1, data: {<<: *table, omittedEvents: 12}}}}
      - *delete
    result: {truncated: true, items: [{host: web-1}]}

  - call: search_events
    with: *hunt
    each_request: *bearer
    exchanges:
      - {<<: *submit, reply: {headers: *tag, json: {id: q1, stepsCompleted: 1, totalSteps: 2}}}
      - <<: *poll
        query: {lastStepSeen: 1}
        reply: {json: {id: q1, stepsCompleted: 2, totalSteps: 2, data: {<<: *table, omittedEvents: 0, discardedArrayItems: 4}}}
      - *delete
    result: {truncated: true, count: 1}

  - call: search_events
    with: *hunt
    each_request: *bearer
    exchanges:
      - <<: *submit
        reply:
          headers: *tag
          json:
            id: q1
            stepsCompleted: 1
            totalSteps: 1
            data: {<<: *table, partialResultsDueToTimeLimit: null, omittedEvents: null, discardedArrayItems: null}
      - *delete
    result: {truncated: false, count: 1}

  - call: search_events
    with: *hunt
    each_request: *bearer
    exchanges: [{<<: *submit, reply: {json: {stepsCompleted: 0, totalSteps: 0, error: {message: no such command}}}}]
    state: failed
    reason: no such command
