kind: Adapter
name: sentinelone
product: SentinelOne Singularity
description: Endpoint detection and response, with a data lake.
sources:
  - name: splunk-soar-connectors/sentinelone
    revision: "b7ed6d5"
    files: [sentinelone_connector.py, sentinelone.json]
  - name: Sentinel-One/purple-mcp
    revision: "1582c09"
    files:
      - src/purple_mcp/config.py
      - src/purple_mcp/libs/alerts/client.py
      - src/purple_mcp/libs/alerts/models.py
      - src/purple_mcp/libs/sdl/sdl_query_client.py
      - src/purple_mcp/libs/sdl/sdl_query_handler.py
      - src/purple_mcp/libs/sdl/sdl_powerquery_handler.py
      - src/purple_mcp/libs/sdl/models.py
  - name: scalyr/dataset-addon-for-splunk
    revision: "634067c"
    files: [TA_dataset/bin/dataset_api.py, TA_dataset/bin/dataset_search_command.py]
  - name: demisto/content
    revision: "00657204"
    files: [Packs/SentinelOne/Integrations/SentinelOne-V2/SentinelOne-V2.py]
  - name: elastic/integrations
    revision: "0bc5dcfb"
    files: [packages/sentinel_one/data_stream/threat/agent/stream/httpjson.yml.hbs]
  - name: elastic/kibana
    revision: "070bd157"
    files: [x-pack/plugins/stack_connectors/common/sentinelone/schema.ts]
checked: >-
  Requests compared by running the vendor's connector (SOAR stubbed) and MCP tools against a recording server. Only
  read, in third parties' clients: threat sorting, filters besides time, and agent fields. Like the vendor's DataSet
  add-on (only read), this adapter takes a data lake query's last poll as the whole result; the MCP server joins all
  polls' rows.
  Unblocking a hash was only read, in the vendor's connector.
omitted:
  - Fetching files, remote scripts, firewall rules and shutting down an endpoint.
  - Changing a unified alert, which the MCP server does not show.
  - An agent's licence key.

hosts:
  api: {description: The URL of your management console.}
  platform: {description: "The URL of the console again, for unified alerts and the data lake, which take the token as a bearer."}
credentials:
  token: {description: The API token of a service user.}
auth:
  - headers: {Authorization: "ApiToken {{ credentials.token }}"}
  - hosts: [platform]
    headers: {Authorization: "Bearer {{ credentials.token }}"}
test: {operation: search_agents, arguments: {limit: 1}}

operations:
  search_threats:
    description: Search malware threats detected on endpoints, latest first, by file hash, text, time or whether they are resolved.
    effect: read
    parameters:
      hash: {description: The SHA-1 hash of the file., pattern: &sha1 "^[0-9a-fA-F]{40}$"}
      text: {description: "Free text to look for, such as a file name."}
      resolved: {type: boolean, description: "Only resolved threats, or only unresolved ones."}
      since: &since {description: "The earliest time, or how long ago, such as 24h.", format: date-time}
    steps:
      - request: GET /web/api/v2.1/threats
        query:
          contentHashes: "{{ args.hash.lowerAscii() }}"
          query: "{{ args.text }}"
          resolved: "{{ args.resolved }}"
          createdAt__gte: "{{ strftime(moment(args.since), '%Y-%m-%dT%H:%M:%S.%fZ') }}"
          sortBy: updatedAt
          sortOrder: desc
          limit: "{{ page.size }}"
          cursor: "{{ page.cursor }}"
        items: body.data
        total: body.pagination.totalItems
        more: body.pagination.nextCursor
        paging: &by_cursor {style: cursor, cursor: body.pagination.nextCursor}

  get_threat:
    description: Get the details of one threat, such as its file, process, endpoint and mitigation state.
    effect: read
    parameters:
      threat_id: &threat {description: The id of the threat., required: true, pattern: &id "^[0-9]+$"}
    steps:
      - request: GET /web/api/v2.1/threats
        query: {ids: "{{ args.threat_id }}"}
    result: "{{ body.data[0] }}"

  mitigate_threat:
    description: Mitigate a threat by killing its processes, quarantining or restoring its files, remediating it or rolling back its changes.
    effect: write
    destructive: true
    undo:
      when: args.action == "quarantine"
      call: mitigate_threat
      with: {threat_id: "{{ args.threat_id }}", action: un-quarantine}
    parameters:
      threat_id: *threat
      action: {description: What to do., required: true, enum: [kill, quarantine, un-quarantine, remediate, rollback-remediation]}
    steps:
      - request: POST /web/api/v2.1/threats/mitigate/{{ args.action }}
        json: {filter: {ids: ["{{ args.threat_id }}"]}, data: {}}
        errors: &unchanged
          - {when: body.data.affected == 0, message: "nothing was changed; the id is unknown, or it is already in that state"}
    result: &data "{{ body.data }}"

  update_threat:
    description: Resolve or reopen a threat's incident, with the analyst's verdict of true or false positive.
    effect: write
    parameters:
      threat_id: *threat
      status: {description: The new state., required: true, enum: [unresolved, in_progress, resolved]}
      verdict: {description: The analyst's verdict., required: true, enum: [true_positive, false_positive, suspicious, undefined]}
    steps:
      - request: POST /web/api/v2.1/threats/incident
        json:
          filter: {ids: ["{{ args.threat_id }}"], tenant: true}
          data: {incidentStatus: "{{ args.status }}", analystVerdict: "{{ args.verdict }}"}
        errors: *unchanged
    result: *data

  search_agents:
    description: Find endpoints, laptops and servers by host name or IP address, with their agent, user, infection and network state.
    effect: read
    parameters:
      hostname: {description: The name of the endpoint., format: hostname}
      ip: {description: "An IP address of the endpoint, used if there is no hostname.", format: ipv4}
    steps:
      - request: GET /web/api/v2.1/agents
        query:
          query: {$first: ["{{ args.hostname }}", "{{ args.ip }}"]}
          limit: "{{ page.size }}"
          cursor: "{{ page.cursor }}"
        items: body.data
        each:
          id: "{{ row.id }}"
          computerName: "{{ row.computerName }}"
          domain: "{{ row.domain }}"
          osName: "{{ row.osName }}"
          externalIp: "{{ row.externalIp }}"
          networkInterfaces: "{{ row.networkInterfaces }}"
          lastLoggedInUserName: "{{ row.lastLoggedInUserName }}"
          networkStatus: "{{ row.networkStatus }}"
          infected: "{{ row.infected }}"
          activeThreats: "{{ row.activeThreats }}"
          scanStatus: "{{ row.scanStatus }}"
          agentVersion: "{{ row.agentVersion }}"
          isUpToDate: "{{ row.isUpToDate }}"
          isActive: "{{ row.isActive }}"
          lastActiveDate: "{{ row.lastActiveDate }}"
          siteId: "{{ row.siteId }}"
          siteName: "{{ row.siteName }}"
          groupName: "{{ row.groupName }}"
        total: body.pagination.totalItems
        more: body.pagination.nextCursor
        paging: *by_cursor

  isolate_agent:
    description: Isolate an endpoint by disconnecting it from the network, which is also called network quarantine.
    effect: write
    undo: {call: reconnect_agent}
    parameters: &agent
      agent_id: {description: The id of the endpoint's agent., required: true, pattern: *id}
    steps:
      - &on_agent
        request: POST /web/api/v2.1/agents/actions/disconnect
        json: {filter: {ids: ["{{ args.agent_id }}"]}, data: {}}
        errors: *unchanged
    result: *data

  reconnect_agent:
    description: Reconnect an isolated endpoint to the network.
    effect: write
    undo: {call: isolate_agent}
    parameters: *agent
    steps: [{<<: *on_agent, request: POST /web/api/v2.1/agents/actions/connect}]
    result: *data

  scan_agent:
    description: Start a malware scan of an endpoint's disks.
    effect: write
    parameters: *agent
    steps: [{<<: *on_agent, request: POST /web/api/v2.1/agents/actions/initiate-scan}]
    result: *data

  block_hash:
    description: Block a file from running on endpoints, by adding its SHA-1 hash to the blocklist.
    effect: write
    # The lookup of unblock_hash is not known to find a site's entry.
    undo: {call: unblock_hash, when: '!has(args.site_id)'}
    parameters:
      sha1: &file {description: The SHA-1 hash of the file., required: true, pattern: *sha1}
      os: {description: "The system to block it on, such as windows or linux.", default: windows}
      site_id: {description: "The site to block it in. If left out, the global blocklist.", pattern: *id}
      description: {description: Why it is blocked.}
    steps:
      - request: POST /web/api/v2.1/restrictions
        json:
          filter: {tenant: true, siteIds: ["{{ args.site_id }}"]}
          data:
            type: black_hash
            value: "{{ args.sha1.lowerAscii() }}"
            osType: "{{ args.os }}"
            description: {$first: ["{{ args.description }}", ""]}
            source: epicd
    result: *data

  unblock_hash:
    description: Unblock a file on endpoints, by removing its SHA-1 hash from the blocklist.
    effect: write
    parameters:
      sha1: *file
    steps:
      - id: found
        effect: read
        request: GET /web/api/v2.1/restrictions
        query: &entry {type: black_hash, value: "{{ args.sha1.lowerAscii() }}"}
        errors:
          - when: status == 200 && body.pagination.totalItems != 1
            message: the blocklist has {{ body.pagination.totalItems }} entries for that hash, and exactly one is needed
      - request: DELETE /web/api/v2.1/restrictions
        query: *entry
        json: {data: {type: black_hash, ids: ["{{ steps.found.body.data[0].id }}"]}}
        errors: *unchanged
    result: *data

  search_alerts:
    description: Search the unified alerts from endpoint, identity and cloud detections, by severity, status or time.
    effect: read
    parameters:
      severity: {description: Only alerts of this severity., enum: [CRITICAL, HIGH, MEDIUM, LOW, INFO]}
      status: {description: Only alerts in this state., enum: [NEW, IN_PROGRESS, RESOLVED]}
      since: {<<: *since, default: 7d}
    steps:
      - request: POST /web/api/v2.1/unifiedalerts/graphql
        host: platform
        graphql:
          query: >-
            query ($filters: [FilterInput!], $first: Int!, $after: String) { alerts(filters: $filters, first: $first, after: $after) {
            edges { node { id name description severity status analystVerdict classification detectedAt storylineId
            asset { id name type } detectionSource { product } assignee { email } } }
            pageInfo { hasNextPage endCursor } totalCount } }
          variables:
            filters:
              - {$if: args.severity, fieldId: severity, stringEqual: {value: "{{ args.severity }}"}}
              - {$if: args.status, fieldId: status, stringEqual: {value: "{{ args.status }}"}}
              - {fieldId: createdAt, dateTimeRange: {start: "{{ millis(moment(args.since)) }}"}}
            first: "{{ page.size }}"
            after: "{{ page.cursor }}"
        items: body.data.alerts.edges
        each: "{{ row.node }}"
        total: body.data.alerts.totalCount
        more: body.data.alerts.pageInfo.hasNextPage
        paging: {style: cursor, cursor: body.data.alerts.pageInfo.endCursor}

  search_events:
    description: Hunt through endpoint telemetry and logs in the Singularity Data Lake with a PowerQuery.
    effect: read
    parameters:
      query: {description: The PowerQuery., required: true}
      since: {<<: *since, default: 24h}
      until: {description: The latest time., format: date-time, default: now}
    steps:
      - id: job
        request: POST /sdl/v2/api/queries
        host: platform
        json:
          queryType: PQ
          queryPriority: LOW
          startTime: "{{ string(millis(moment(args.since))) }}"
          endTime: "{{ string(millis(moment(args.until))) }}"
          pq: {query: "{{ args.query }}", resultType: TABLE, frequency: LOW}
        errors: &query_ended
          - {when: body.error, message: "{{ body.error.message }}"}
          - when: >-
              body.stepsCompleted >= body.totalSteps
              && (body.data.partialResultsDueToTimeLimit == true || double(body.data.omittedEvents) > 0.0
              || body.data.discardedArrayItems > 0 || size(body.data.warnings) > 0)
            message:
              $join: "; "
              $of:
                - {$if: body.data.partialResultsDueToTimeLimit, $first: [the query ran out of time]}
                - {$if: body.data.omittedEvents, $first: ["{{ body.data.omittedEvents }} events were omitted"]}
                - {$if: body.data.discardedArrayItems, $first: ["{{ body.data.discardedArrayItems }} array items were discarded"]}
                - {$if: body.data.warnings, $first: ["SentinelOne warns: {{ body.data.warnings.join('; ') }}"]}
            means: partial
        # A quick query is answered here and not polled.
        items: "body.stepsCompleted < body.totalSteps ? [] : body.data.values"
        each: &named "{{ record(body.data.columns.map(one, one.name), row) }}"
        more: "false"
      - when: steps.job.body.stepsCompleted < steps.job.body.totalSteps
        request: GET /sdl/v2/api/queries/{{ steps.job.body.id }}
        host: platform
        headers: &forward {X-Dataset-Query-Forward-Tag: "{{ steps.job.headers['x-dataset-query-forward-tag'] }}"}
        query: {lastStepSeen: {$first: ["{{ previous.body.stepsCompleted }}", "{{ steps.job.body.stepsCompleted }}"]}}
        until: body.stepsCompleted >= body.totalSteps
        errors: *query_ended
        items: body.data.values
        each: *named
        more: "false"
    cleanup:
      - {request: "DELETE /sdl/v2/api/queries/{{ steps.job.body.id }}", host: platform, headers: *forward}
