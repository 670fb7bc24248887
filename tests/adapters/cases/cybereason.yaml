derived_from: The handlers of the vendor's SOAR connector and of the XSOAR integration. A client chooses its own customFields.
server:
  credentials: {username: api@corp.example, password: the-password}
sign_in:
  - &login
    request: POST /login.html
    form: {username: api@corp.example, password: the-password}
    reply: {status: 302, headers: {Location: /, Set-Cookie: JSESSIONID=the-session; Path=/}}
each_request:
  headers: {Cookie: JSESSIONID=the-session}
cases:
  - call: list_malops
    with: {since: "2026-01-01", until: "2026-01-02"}
    exchanges:
      - request: POST /rest/detection/inbox
        json: {startTime: 1767225600000, endTime: 1767312000000}
        reply: {json: {malops: [{guid: "11.5", edr: true}]}}
    result: {truncated: false, items: [{guid: "11.5"}]}

  - call: list_malops
    sign_in: [{<<: *login, reply: {text: <html><title>Login</title></html>}}]
    exchanges: []
    state: failed
    reason: check the credentials

  - call: get_malop_processes
    with: {malop_id: "11.5"}
    exchanges:
      - request: &search POST /rest/visualsearch/query/simple
        json:
          <<: &limits {totalResultLimit: 50, perGroupLimit: 50, perFeatureLimit: 100, templateContext: SPECIFIC, queryTimeout: 120000,
                       customFields: {$regex: ".*elementDisplayName.*"}}
          queryPath:
            - requestedType: MalopProcess
              filters: []
              guidList: ["11.5"]
              connectionFeature: {elementInstanceType: MalopProcess, featureName: suspects}
            - {requestedType: Process, filters: [], isResult: true}
        reply: &found
          json:
            status: SUCCESS
            message: ""
            data:
              totalPossibleResults: 1
              resultIdToElementDataMap:
                "4.8":
                  guidString: "4.8"
                  simpleValues: {elementDisplayName: {totalValues: 1, values: [found]}}
                  elementValues: {ownerMachine: {totalValues: 1, elementValues: [{guid: "4.1", name: web-1}]}}
    result: &flat
      truncated: false
      items: [{guid: "4.8", properties: {elementDisplayName: [found]}, related: {ownerMachine: [{guid: "4.1", name: web-1}]}}]

  - call: update_malop
    with: {malop_id: "11.5", status: FP}
    exchanges: [{request: POST /rest/crimes/status, json: {"11.5": FP}, reply: {json: {status: SUCCESS, message: ""}}}]
    result: {status: SUCCESS}

  - call: update_malop
    with: {malop_id: "11.9", status: FP}
    exchanges: [{request: POST /rest/crimes/status, json: {"11.9": FP}, reply: {json: {status: FAILURE, message: no such Malop}}}]
    state: failed
    reason: no such Malop

  - call: search_sensors
    with: {hostname: web-1}
    exchanges:
      - request: POST /rest/sensors/query
        json: {limit: 50, offset: 0, filters: [{fieldName: machineName, operator: Equals, values: [web-1]}]}
        reply: {json: {totalResults: 1, sensors: [{pylumId: P1}]}}
    result: {items: [{pylumId: P1}]}

  - call: search_sensors
    with: {limit: 1}
    exchanges:
      - {request: POST /rest/sensors/query, json: {limit: 1, offset: 0, filters: []}, reply: {json: {totalResults: 9, sensors: [{pylumId: P1}]}}}
    result: {truncated: true, total: 9}

  - call: search_files
    with: {hash: &md5 00112233445566778899aabbccddeeff}
    exchanges:
      - request: *search
        json:
          <<: *limits
          queryPath: [{requestedType: File, filters: [{facetName: md5String, values: [*md5], filterType: ContainsIgnoreCase}], isResult: true}]
        reply: *found
    result: *flat

  - call: search_users
    with: {user: ana}
    exchanges:
      - request: *search
        json:
          <<: *limits
          queryPath: [{requestedType: User, filters: [{facetName: elementDisplayName, values: [ana], filterType: ContainsIgnoreCase}], isResult: true}]
        reply: *found
    result: *flat

  - call: search_domains
    with: {domain: bad.example}
    exchanges:
      - request: *search
        json:
          <<: *limits
          queryPath:
            - {requestedType: DomainName, filters: [{facetName: elementDisplayName, values: [bad.example], filterType: ContainsIgnoreCase}], isResult: true}
        reply: *found
    result: *flat

  - call: search_connections
    with: {ip: 192.0.2.7}
    exchanges:
      - request: *search
        json:
          <<: *limits
          queryPath: [{requestedType: Connection, filters: [{facetName: elementDisplayName, values: [192.0.2.7]}], isResult: true}]
        reply: *found
    result: *flat

  - call: isolate_machine
    with: {pylum_id: P1}
    exchanges: [&isolate {request: POST /rest/monitor/global/commands/isolate, json: {pylumIds: [P1]}, reply: {json: {P1: Succeeded}}}]
    result: {P1: Succeeded}

  - call: isolate_machine
    with: {pylum_id: P1}
    exchanges: [{<<: *isolate, reply: {json: {P1: Pending}}}]
    state: unknown
    reason: did not confirm

  - call: release_machine
    with: {pylum_id: P1}
    exchanges: [{<<: *isolate, request: POST /rest/monitor/global/commands/un-isolate}]
    result: {P1: Succeeded}

  - call: kill_process
    with: {malop_id: "11.5", machine_id: "4.1", process_id: "4.8"}
    exchanges:
      - request: POST /rest/remediate
        json: {malopId: "11.5", actionsByMachine: {"4.1": [{targetId: "4.8", actionType: KILL_PROCESS}]}}
        reply: {json: {remediationId: r1, statusLog: [{status: PENDING, error: null}]}}
    result: {remediationId: r1}

  - call: block_hash
    with: {md5: *md5}
    exchanges:
      - request: POST /rest/classification/update
        json: [{keys: [*md5], maliciousType: blacklist, remove: false, prevent: true}]
        reply: {json: {outcome: success}}
    result: {outcome: success}

  - call: unblock_hash
    with: {md5: *md5}
    exchanges:
      - request: POST /rest/classification/update
        json: [{keys: [*md5], maliciousType: null, remove: true, prevent: false}]
        reply: {json: {outcome: success}}
    result: {outcome: success}
