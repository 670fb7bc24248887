kind: Adapter
name: ibm-qradar
product: IBM QRadar
description: SIEM, with offenses, event search and an asset database.
sources:
  - name: IBM/qradar-mcp
    revision: "f16fdbe"
    files:
      - client/qradar_rest_client.py
      - tools/endpoints.py
      - tools/offense/
      - tools/ariel/
      - tools/asset/list_assets.py
      - tools/reference_data/
      - resources/api_query_syntax.py
      - resources/aql_guide.py
  - {name: splunk-soar-connectors/qradar, revision: "d5cd5f1", files: [qradar_connector.py, qradar_consts.py]}
checked: >-
  The vendor's MCP tools ran on loopback for every operation, passing our filters and AQL through unchecked. They differ
  in paging notes, single-quoting set names, and setting status and assignee separately. Closing's effect was read in
  the user guide. The sources show neither quote escaping in AQL or filters, nor the nested filter for an asset's IP
  address.
omitted:
  - Searching events by host name or file hash, whose properties differ between deployments; search_with_aql can.
  - Listing the entries of a reference set, which was not read in the source.
  - Saved searches, rules, log sources, and reference maps and tables.

hosts:
  api: {description: "The console, such as https://qradar.example.com."}
settings:
  api_version: {description: "The version of the API to ask for, such as 20.0.", optional: true}
credentials:
  token: {description: An authorized service token.}
auth:
  - headers: {SEC: "{{ credentials.token }}"}
headers: {Version: "{{ settings.api_version }}"}
errors:
  - {when: status >= 400, message: "{{ body.message }}"}
test: {operation: search_offenses, arguments: {limit: 1}}

operations:
  search_offenses:
    description: Search offenses, which are the SIEM's correlated incidents, newest first, by status, magnitude, owner or time.
    effect: read
    parameters:
      status: {description: Only offenses in this state., enum: [OPEN, HIDDEN, CLOSED]}
      min_magnitude: {type: integer, description: "The least magnitude; 8 and above is high.", minimum: 0, maximum: 10}
      assignee: {description: Only offenses assigned to this analyst.}
      since: {description: "The earliest start, or how long ago, such as 24h.", format: date-time}
      filter: &filter {description: A further filter in the API's own syntax.}
    steps:
      - &list
        request: GET /api/siem/offenses
        query:
          filter:
            $join: " and "
            $of:
              - status="{{ args.status }}"
              - magnitude>={{ args.min_magnitude }}
              - assigned_to={{ quoted(args.assignee) }}
              - start_time>={{ millis(moment(args.since)) }}
              - ({{ raw(args.filter) }})
          sort: -start_time
        headers: &range {Range: "items={{ page.offset }}-{{ page.last }}"}
        items: body
        total: headers["content-range"].split("/")[1]
        paging: {style: offset}

  get_offense:
    description: Get the details of one offense, with its source, categories, rules and the analysts' notes.
    effect: read
    parameters:
      offense_id: &offense {type: integer, description: The number of the offense., required: true, minimum: 0}
    steps:
      - {id: offense, request: "GET /api/siem/offenses/{{ args.offense_id }}"}
      - request: GET /api/siem/offenses/{{ args.offense_id }}/notes
    result: {offense: "{{ steps.offense.body }}", notes: "{{ body }}"}

  search_events:
    description: Search the log events of an IP address or a user, or the events behind an offense, newest first.
    effect: read
    parameters:
      ip: {description: The source or destination IP address.}
      user: {description: The user name.}
      offense_id: {type: integer, description: Only events of this offense., minimum: 0}
      hours: {type: integer, description: How many hours to look back., default: 24, minimum: 1}
    steps:
      - id: job
        request: POST /api/ariel/searches
        query:
          query_expression:
            $join: " "
            $of:
              - SELECT starttime, QIDNAME(qid) AS event_name, CATEGORYNAME(category) AS category_name,
              - LOGSOURCENAME(logsourceid) AS log_source, sourceip, sourceport, destinationip, destinationport,
              - username, severity, eventcount FROM events
              - {$if: has(args.ip) || has(args.user) || has(args.offense_id), $first: [WHERE]}
              - $join: " AND "
                $of:
                  - INOFFENSE({{ args.offense_id }})
                  - (sourceip = {{ doubled(args.ip) }} OR destinationip = {{ doubled(args.ip) }})
                  - username = {{ doubled(args.user) }}
              - ORDER BY starttime DESC LIMIT {{ args.limit + 1 }} LAST {{ args.hours }} HOURS
      - &wait
        id: state
        request: GET /api/ariel/searches/{{ steps.job.body.search_id }}
        until: body.status == "COMPLETED"
        errors:
          - when: body.status in ["ERROR", "CANCELED"]
            message:
              $join: ": "
              $of: ["the search ended as {{ body.status }}", "{{ body.error_messages[0].message }}"]
          - when: body.status == "COMPLETED" && body.error_messages.exists(one, one.?severity.orValue("") != "INFO")
            message: "QRadar says: {{ body.error_messages.map(one, one.message).join('; ') }}"
            means: partial
      - request: &results GET /api/ariel/searches/{{ steps.job.body.search_id }}/results
        headers: *range
        items: body.events
        more: page.offset + size(body.events) < steps.state.body.record_count
        paging: &rows {style: offset, size: 1000}
    cleanup: &discard
      - request: DELETE /api/ariel/searches/{{ steps.job.body.search_id }}

  search_with_aql:
    description: Run an Ariel query written in AQL over log events or network flows, and return its rows.
    effect: read
    parameters:
      query: {description: "The AQL query, ending in a time range such as LAST 2 HOURS.", required: true}
    steps:
      - {id: job, request: POST /api/ariel/searches, query: {query_expression: "{{ args.query }}"}}
      - *wait
      - request: *results
        headers: *range
        items: values(body)[0]  # the only key is named after the table
        total: steps.state.body.record_count
        paging: *rows
    cleanup: *discard

  search_assets:
    description: Look up an asset by host name, IP address or user, with its risk score and number of vulnerabilities.
    effect: read
    parameters:
      hostname: {description: The name of the host., format: hostname}
      ip: {description: An IP address of the asset.}
      user: {description: A user who was seen on it.}
      filter: *filter
    steps:
      - <<: *list
        request: GET /api/asset_model/assets
        query:
          filter:
            $join: " and "
            $of:
              - (hostnames contains name={{ quoted(args.hostname) }})
              - (interfaces contains ip_addresses contains value={{ quoted(args.ip) }})
              - (users contains username={{ quoted(args.user) }})
              - ({{ raw(args.filter) }})

  list_closing_reasons:
    description: List the reasons with which an offense can be closed.
    effect: read
    steps:
      - {<<: *list, request: GET /api/siem/offense_closing_reasons, query: {}}

  update_offense:
    description: Assign an offense to an analyst, hide it, or make a hidden one open again.
    effect: write
    parameters:
      offense_id: *offense
      status: {description: The new state., enum: [OPEN, HIDDEN]}
      assignee: {description: The user name of the analyst to assign it to.}
    steps:
      - request: POST /api/siem/offenses/{{ args.offense_id }}
        query: {status: "{{ args.status }}", assigned_to: "{{ args.assignee }}"}

  close_offense:
    description: Close an offense with a reason, such as false positive. It is deleted when the retention period ends.
    effect: write
    destructive: true
    parameters:
      offense_id: *offense
      closing_reason_id: {type: integer, description: An id that list_closing_reasons gives., required: true, minimum: 1}
    steps:
      - request: POST /api/siem/offenses/{{ args.offense_id }}
        query: {status: CLOSED, closing_reason_id: "{{ args.closing_reason_id }}"}

  add_offense_note:
    description: Add an investigation note or comment to an offense.
    effect: write
    parameters:
      offense_id: *offense
      note: {description: The text of the note., required: true}
    steps:
      - request: POST /api/siem/offenses/{{ args.offense_id }}/notes
        query: {note_text: "{{ args.note }}"}

  list_reference_sets:
    description: List the reference sets, which are the watchlists and blocklists that rules test.
    effect: read
    steps:
      - {<<: *list, request: GET /api/reference_data_collections/sets, query: {}}

  add_to_reference_set:
    description: Add an indicator such as an IP address, domain, hash or user to a reference set, watchlist or blocklist.
    effect: write
    parameters:
      set_name: {description: The name of the reference set., required: true}
      value: {description: The value to add., required: true}
      note: {description: Why it is added.}
    steps:
      - id: sets
        effect: read
        request: GET /api/reference_data_collections/sets
        query: {filter: "name={{ quoted(args.set_name) }}"}
        errors:
          - {when: status == 200 && size(body) != 1, message: "{{ size(body) }} reference sets have that name"}
      - request: POST /api/reference_data_collections/set_entries
        json: {collection_id: "{{ steps.sets.body[0].id }}", value: "{{ args.value }}", notes: "{{ args.note }}"}
