kind: Adapter
name: carbon-black
product: Carbon Black Cloud
description: Endpoint detection and response.
sources:
  - name: carbonblack/carbon-black-cloud-sdk-python
    revision: "fc0c2643"
    files:
      - src/cbc_sdk/connection.py
      - src/cbc_sdk/base.py
      - src/cbc_sdk/rest_api.py
      - src/cbc_sdk/platform/alerts.py
      - src/cbc_sdk/platform/devices.py
      - src/cbc_sdk/platform/jobs.py
      - src/cbc_sdk/platform/processes.py
      - src/cbc_sdk/platform/reputation.py
      - src/cbc_sdk/platform/models/device.yaml
      - src/tests/uat/process_search_calls.py
      - examples/live_response/live_response_cli.py
checked: >-
  Each operation's requests compared with what the vendor's SDK sends to a loopback server, for one choice of filters. The
  SDK shows free text in a device search, but not that this matches an IP address.
  Unbanning was only read; that free text finds a ban by its hash is unconfirmed.
omitted:
  - Live Response and Live Query.
  - Observations, policies and watchlists.
  - A device's activation and uninstall codes, which are secrets.

hosts:
  api: {description: "The URL of your console, such as https://defense.conferdeploy.net."}
settings:
  org_key: {description: The organisation key.}
credentials:
  api_id: {description: The API key's id., secret: false}
  api_secret: {description: The API key's secret.}
auth:
  - headers: {X-Auth-Token: "{{ credentials.api_secret }}/{{ credentials.api_id }}"}
errors:
  - {when: status >= 400 && has(body.message), message: "{{ body.message }}"}
test: {operation: search_devices, arguments: {limit: 1}}

operations:
  search_alerts:
    description: Search endpoint alerts and watchlist hits, newest first, by host, severity or time.
    effect: read
    parameters:
      hostname: &hostname {description: The name of the device., format: hostname}
      minimum_severity: {type: integer, description: Only alerts of at least this severity., minimum: 1, maximum: 10}
      since: {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 7d}
      query: &query {description: A further query in Carbon Black's Lucene syntax.}
    steps:
      - request: POST /api/alerts/v7/orgs/{{ settings.org_key }}/alerts/_search
        json:
          query: {$join: " AND ", $of: ["device_name:{{ lucene(args.hostname) }}", "({{ raw(args.query) }})"]}
          criteria: {minimum_severity: "{{ args.minimum_severity }}"}
          time_range: &range
            start: "{{ strftime(moment(args.since), '%Y-%m-%dT%H:%M:%S.%fZ') }}"
            end: "{{ strftime(now, '%Y-%m-%dT%H:%M:%S.%fZ') }}"
          sort: [{field: backend_timestamp, order: DESC}]
          start: &start {$if: page.offset > 1, $first: ["{{ page.offset }}"]}
          rows: "{{ page.size }}"
        items: body.?results
        total: body.num_found
        paging: &from_one {style: offset, first: 1}

  get_alert:
    description: Get the details of one alert, such as its process, command line, device and reason.
    effect: read
    parameters:
      alert_id: &alert {description: The id of the alert., required: true, pattern: "^\\S+$"}
    steps:
      - request: GET /api/alerts/v7/orgs/{{ settings.org_key }}/alerts/{{ args.alert_id }}

  update_alert:
    description: Close, dismiss or reopen an alert, and mark it as a true or false positive.
    effect: write
    parameters:
      alert_id: *alert
      status: {description: The new state., enum: [OPEN, IN_PROGRESS, CLOSED], required: true}
      determination: {description: The verdict., enum: [TRUE_POSITIVE, FALSE_POSITIVE, NONE]}
      closure_reason: {description: Why it is closed., enum: [NO_REASON, RESOLVED, RESOLVED_BENIGN_KNOWN_GOOD, DUPLICATE_CLEANUP, OTHER]}
      note: {description: A comment on the change.}
    steps:
      - id: change
        request: POST /api/alerts/v7/orgs/{{ settings.org_key }}/alerts/workflow
        json:
          criteria: {id: ["{{ args.alert_id }}"]}
          status: "{{ args.status }}"
          determination: "{{ args.determination }}"
          closure_reason: "{{ args.closure_reason }}"
          note: "{{ args.note }}"
      - request: GET /jobs/v1/orgs/{{ settings.org_key }}/jobs/{{ steps.change.body.request_id }}
        until: body.status == "COMPLETED"
        errors: [{when: body.status == "FAILED", message: the job that changes the alert failed}]

  add_alert_note:
    description: Add an analyst's note or comment to an alert.
    effect: write
    parameters:
      alert_id: *alert
      note: {description: The text of the note., required: true}
    steps:
      - request: POST /api/alerts/v7/orgs/{{ settings.org_key }}/alerts/{{ args.alert_id }}/notes
        json: {note: "{{ args.note }}"}

  search_devices:
    description: Find devices, laptops and servers by host name or IP address, with their sensor, policy, user and quarantine state.
    effect: read
    parameters:
      hostname: *hostname
      ip: {description: An IP address of the device., format: ipv4}
      status: {description: Only devices in this state., enum: [ACTIVE, INACTIVE, QUARANTINE, BYPASS, SENSOR_OUTOFDATE, DEREGISTERED, ERROR]}
    steps:
      - request: POST /appservices/v6/orgs/{{ settings.org_key }}/devices/_search
        json:
          query: {$join: " AND ", $of: ["name:{{ lucene(args.hostname) }}", "{{ lucene(args.ip) }}"]}
          criteria: {status: ["{{ args.status }}"]}
          start: *start
          rows: "{{ page.size }}"
        items: body.?results
        each:
          id: "{{ row.id }}"
          name: "{{ row.name }}"
          os_version: "{{ row.os_version }}"
          last_internal_ip_address: "{{ row.last_internal_ip_address }}"
          last_external_ip_address: "{{ row.last_external_ip_address }}"
          mac_address: "{{ row.mac_address }}"
          login_user_name: "{{ row.login_user_name }}"
          status: "{{ row.status }}"
          quarantined: "{{ row.quarantined }}"
          policy_name: "{{ row.policy_name }}"
          sensor_version: "{{ row.sensor_version }}"
          sensor_out_of_date: "{{ row.sensor_out_of_date }}"
          scan_status: "{{ row.scan_status }}"
          last_contact_time: "{{ row.last_contact_time }}"
        total: body.num_found
        paging: *from_one

  search_processes:
    description: Hunt for processes that ran on endpoints, by host, user, file hash, or the IP address or domain that they connected to.
    effect: read
    parameters:
      hostname: *hostname
      user: {description: The account that ran the process.}
      hash: {description: The MD5 or SHA-256 hash of the program., pattern: "^([0-9a-fA-F]{32}|[0-9a-fA-F]{64})$"}
      ip: {description: An address that the process connected to., format: ipv4}
      domain: {description: A domain that the process connected to.}
      query: *query
      since: {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 24h}
    steps:
      - id: job
        request: POST /api/investigate/v2/orgs/{{ settings.org_key }}/processes/search_jobs
        json:
          query:
            $first:
              - $join: " AND "
                $of:
                  - device_name:{{ lucene(args.hostname) }}
                  - process_username:{{ lucene(args.user) }}
                  - process_hash:{{ args.hash }}
                  - netconn_ipv4:{{ lucene(args.ip) }}
                  - netconn_domain:{{ lucene(args.domain) }}
                  - ({{ raw(args.query) }})
              - "*:*"
          time_range: *range
          rows: 10000
      - request: &results GET /api/investigate/v2/orgs/{{ settings.org_key }}/processes/search_jobs/{{ steps.job.body.job_id }}/results
        query: {start: 0, rows: 0}
        until: >-
          body.contacted > 0 && body.completed >= body.contacted
          || has(body.message) && body.message.contains("No data available")
        errors:
          - when: status == 200 && body.message.contains("No data available")
            message: &said "Carbon Black says: {{ body.message }}"
            means: partial
      - request: *results
        query: {start: "{{ page.offset }}", rows: "{{ page.size }}"}
        errors:
          - when: body.completed < body.contacted
            message: only {{ body.completed }} of Carbon Black's {{ body.contacted }} searchers answered
            means: partial
          - {when: body.message, message: *said, means: partial}
        items: body.?results
        total: body.num_found
        paging: {style: offset, size: 500}

  quarantine_device:
    description: Quarantine a device, which isolates the endpoint from the network.
    effect: write
    undo: {call: release_device}
    parameters: &device
      device_id: {type: integer, description: The id of the device., required: true}
    steps:
      - request: &act POST /appservices/v6/orgs/{{ settings.org_key }}/device_actions
        json: {action_type: QUARANTINE, device_id: ["{{ args.device_id }}"], options: {toggle: "ON"}}

  release_device:
    description: Release a device from quarantine or isolation, so that it can use the network again.
    effect: write
    idempotent: true
    undo: {call: quarantine_device}
    parameters: *device
    steps:
      - request: *act
        json: {action_type: QUARANTINE, device_id: ["{{ args.device_id }}"], options: {toggle: "OFF"}}

  scan_device:
    description: Turn on the background malware scan of a device.
    effect: write
    parameters: *device
    steps:
      - request: *act
        json: {action_type: BACKGROUND_SCAN, device_id: ["{{ args.device_id }}"], options: {toggle: "ON"}}

  ban_hash:
    description: Ban a file by its SHA-256 hash, to block it from running on endpoints.
    effect: write
    undo: {call: unban_hash}
    parameters:
      sha256: &sha256 {description: The SHA-256 hash of the file., required: true, pattern: "^[0-9a-fA-F]{64}$"}
      filename: {description: The name of the file.}
      description: {description: Why it is banned.}
    steps:
      - request: POST /appservices/v6/orgs/{{ settings.org_key }}/reputations/overrides
        json:
          override_list: BLACK_LIST
          override_type: SHA256
          sha256_hash: "{{ args.sha256 }}"
          filename: "{{ args.filename }}"
          description: "{{ args.description }}"

  unban_hash:
    description: Unban or unblock a file, by deleting the reputation override that bans its SHA-256 hash.
    effect: write
    parameters:
      sha256: *sha256
    steps:
      - id: found
        effect: read
        request: POST /appservices/v6/orgs/{{ settings.org_key }}/reputations/overrides/_search
        json: {query: "{{ args.sha256.lowerAscii() }}", criteria: {override_list: BLACK_LIST, override_type: SHA256}}
        errors:
          - when: status == 200 && !body.results.exists(one, one.sha256_hash.lowerAscii() == args.sha256.lowerAscii())
            message: no ban of that hash was found
      # The search may also find another file's ban whose description quotes the hash.
      - for_each: steps.found.body.results.filter(one, one.sha256_hash.lowerAscii() == args.sha256.lowerAscii())
        request: DELETE /appservices/v6/orgs/{{ settings.org_key }}/reputations/overrides/{{ item.id }}
    result: {unbanned: "{{ args.sha256 }}"}
