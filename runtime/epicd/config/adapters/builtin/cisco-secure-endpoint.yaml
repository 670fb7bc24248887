kind: Adapter
name: cisco-secure-endpoint
product: Cisco Secure Endpoint
description: Endpoint detection and response, formerly AMP for Endpoints.
sources:
  - name: CiscoSecurity/amp-01-basics
    revision: "b032c91"
    files: [02a_get_computers_list.py, 02f_search_environment_for_indicator.py, 04_get_events.py, 07f_add_SHA256_to_file_list.py]
  - {name: splunk-soar-connectors/fireamp, revision: "d6d8b4f", files: [fireamp_connector.py, fireamp.json]}
  - {name: demisto/content, revision: "297735dc", files: [Packs/AMP/Integrations/AMPv2/AMPv2.py]}
checked: >-
  Requests compared with the source of two third-party connectors, and paths with the vendor's samples of 2019, which
  do not show isolation.
omitted:
  - The code that unlocks an isolated computer, which is a secret.
  - Version 3 of the API, and scans, which the sources do not show.

hosts:
  api: {description: The API of your region., default: "https://api.amp.cisco.com"}
credentials:
  client_id: {description: The API client's id., secret: false}
  api_key: {description: Its API key.}
auth:
  - headers: {Authorization: "{{ basic(credentials.client_id, credentials.api_key) }}"}
errors:
  - when: status >= 400 && status != 401 && status != 429 && status < 500 && has(body.errors)
    message: "{{ body.errors[0].details.join('; ') }}"
test: {operation: search_computers, arguments: {limit: 1}}

operations:
  search_computers:
    description: Find endpoints by host name or IP address, with their operating system, policy and isolation state.
    effect: read
    parameters:
      hostname: {description: The name of the computer., format: hostname}
      ip: {description: Its internal IP address., format: ipv4}
      external_ip: {description: Its external IP address., format: ipv4}
    steps:
      - &listing
        request: GET /v1/computers
        query:
          limit: "{{ page.size }}"
          offset: "{{ page.offset }}"
          "hostname[]": "{{ args.hostname }}"
          internal_ip: "{{ args.ip }}"
          external_ip: "{{ args.external_ip }}"
        items: body.data
        total: body.metadata.results.total
        paging: {style: offset}

  get_computer:
    description: Get the details of one endpoint, and whether it is compromised or isolated.
    effect: read
    parameters:
      connector_guid: &computer {description: "The computer's connector GUID, as search_computers shows it.", required: true}
    steps:
      - request: GET /v1/computers/{{ args.connector_guid }}
    result: "{{ body.data }}"

  search_events:
    description: Search endpoint events and alerts, such as malware detections, quarantines and indications of compromise.
    effect: read
    parameters:
      connector_guid: {description: Only events on the computer with this connector GUID.}
      hash: {description: Only detections of the file with this SHA-256., pattern: &sha256 "^[0-9a-fA-F]{64}$"}
      event_types: {type: array, of: integer, description: Only events with one of these event_type_id values.}
      since: {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 7d}
    steps:
      - <<: *listing
        request: GET /v1/events
        query:
          <<: &page {limit: "{{ page.size }}", offset: "{{ page.offset }}"}
          "connector_guid[]": "{{ args.connector_guid }}"
          detection_sha256: "{{ args.hash }}"
          "event_type[]": "{{ args.event_types }}"
          start_date: "{{ moment(args.since) }}"

  search_file_activity:
    description: Find the endpoints that have seen a file, by its SHA-256 hash.
    effect: read
    parameters:
      hash: &hash {description: The file's SHA-256., required: true, pattern: *sha256}
    steps:
      - {<<: *listing, request: GET /v1/computers/activity, query: {<<: *page, q: "{{ args.hash }}"}}

  search_indicator_activity:
    description: Hunt for the endpoints that have contacted an IP address or URL, or have seen a file name.
    effect: read
    parameters:
      indicator: {description: "An IPv4 address, part of a URL, or a file name.", required: true}
    steps:
      - {<<: *listing, request: GET /v1/computers/activity, query: {<<: *page, q: "{{ args.indicator }}"}}

  search_user_activity:
    description: Find the endpoints on which a user has been active.
    effect: read
    parameters:
      user: {description: The user's name., required: true}
    steps:
      - {<<: *listing, request: GET /v1/computers/user_activity, query: {<<: *page, q: "{{ args.user }}"}}

  get_trajectory:
    description: Get an endpoint's device trajectory, the timeline of files that ran and connections that it made.
    effect: read
    parameters:
      connector_guid: *computer
      indicator: {description: "Only events with this IP address, SHA-256 or URL."}
    steps:
      - request: GET /v1/computers/{{ args.connector_guid }}/trajectory
        query: {limit: "{{ math.least(args.limit, 500) }}", q: "{{ args.indicator }}"}
        items: body.data.events
        more: size(body.data.events) >= math.least(args.limit, 500)

  isolate_computer:
    description: Isolate an endpoint from the network, to contain or quarantine a compromised host.
    effect: write
    undo: {call: stop_isolation, with: {connector_guid: "{{ args.connector_guid }}"}}
    parameters: &isolation
      connector_guid: *computer
      comment: {description: The reason.}
    steps:
      - request: PUT /v1/computers/{{ args.connector_guid }}/isolation
        json: {comment: "{{ args.comment }}"}
    # The reply also holds the unlock code.
    result: &isolation_state {connector_guid: "{{ args.connector_guid }}", status: "{{ body.data.status }}"}

  stop_isolation:
    description: Release an endpoint from isolation, so that it can use the network again.
    effect: write
    undo: {call: isolate_computer, with: {connector_guid: "{{ args.connector_guid }}"}}
    parameters: *isolation
    steps:
      - request: DELETE /v1/computers/{{ args.connector_guid }}/isolation
        json: {comment: "{{ args.comment }}"}
    result: *isolation_state

  list_file_lists:
    description: List the block lists of file hashes, for custom detections or for application blocking.
    effect: read
    parameters:
      kind:
        description: Which kind of list.
        enum: [simple_custom_detections, application_blocking]
        default: simple_custom_detections
    steps:
      - {<<: *listing, request: "GET /v1/file_lists/{{ args.kind }}", query: *page}

  block_hash:
    description: Block a file on endpoints, by adding its SHA-256 hash to a custom detection or application blocking list.
    effect: write
    undo: {call: unblock_hash}
    parameters:
      hash: *hash
      list_guid: &list {description: "The list's GUID, as list_file_lists shows it.", required: true}
      description: {description: The reason.}
    steps:
      - request: POST /v1/file_lists/{{ args.list_guid }}/files/{{ args.hash }}
        json: {description: "{{ args.description }}"}
        accept: [409]
    result: {hash: "{{ args.hash }}", list_guid: "{{ args.list_guid }}", already_listed: "{{ status == 409 }}"}

  unblock_hash:
    description: Unblock a file on endpoints, by removing its SHA-256 hash from a block list.
    effect: write
    parameters:
      hash: *hash
      list_guid: *list
    steps:
      - request: DELETE /v1/file_lists/{{ args.list_guid }}/files/{{ args.hash }}
    result: {hash: "{{ args.hash }}", removed_from: "{{ args.list_guid }}"}
