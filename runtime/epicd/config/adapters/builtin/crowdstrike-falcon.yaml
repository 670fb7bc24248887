kind: Adapter
name: crowdstrike-falcon
product: CrowdStrike Falcon
description: Endpoint detection and response.
sources:
  - name: CrowdStrike/falconpy
    revision: "322ff0a6"
    files:
      - src/falconpy/_endpoint/_oauth2.py
      - src/falconpy/_endpoint/_alerts.py
      - src/falconpy/_endpoint/_hosts.py
      - src/falconpy/_endpoint/_ioc.py
      - src/falconpy/_endpoint/_ngsiem.py
      - src/falconpy/_endpoint/_spotlight_vulnerabilities.py
      - src/falconpy/_payload/_alerts.py
      - src/falconpy/_payload/_ioc.py
      - samples/ioc/ioc_restore.py
  - name: CrowdStrike/falcon-mcp
    revision: "47d82bf"
    files: [falcon_mcp/modules/ngsiem.py, falcon_mcp/modules/ioc.py, falcon_mcp/resources/detections.py, falcon_mcp/resources/spotlight.py]
  - {name: CrowdStrike/psfalcon, revision: "a4c66f6", files: [Public/ioc.ps1]}
  - name: CrowdStrike/gofalcon
    revision: "14348e46"
    files: [falcon/cloud.go, falcon/models/api_query_jobs_results.go, falcon/models/api_query_metadata_json.go]
  - {name: humio/python-humio, revision: "04337c50", files: [src/humiolib/QueryJob.py]}
checked: >-
  Every case's requests matched falconpy 1.6.6, run on loopback with our filters and paging; its sign-in omits grant_type.
  falcon-mcp 0.20.0, also run, sent the same event search but deleted no cancelled job. Only read: its filters, and
  PSFalcon's indicator severities and platforms. The flag for further events, from LogScale's client, is unconfirmed for
  Next-Gen SIEM.
  Deleting an indicator was only read.
omitted:
  - The Detects and Incidents APIs, which the SDK marks for removal.
  - Real Time Response.

hosts:
  api: {description: The API of your Falcon cloud., default: "https://api.crowdstrike.com"}
settings:
  member_cid: {description: "For a parent account, the child to act for.", optional: true}
credentials:
  client_id: {description: The API client's id., secret: false}
  client_secret: {description: The API client's secret.}
auth:
  - oauth2: {path: /oauth2/token, form: {member_cid: "{{ settings.member_cid }}"}}
errors:
  - when: status == 308 && "x-cs-region" in headers
    message:
      $join: " "
      $of:
        - this API client belongs to the cloud {{ headers["x-cs-region"] }}
        - >-
          at {{ {"us-1": "https://api.crowdstrike.com", "us-2": "https://api.us-2.crowdstrike.com",
          "us-3": "https://api.us-3.crowdstrike.com", "eu-1": "https://api.eu-1.crowdstrike.com",
          "us-gov-1": "https://api.laggar.gcw.crowdstrike.com", "us-gov-2": "https://api.us-gov-2.crowdstrike.mil"}[headers["x-cs-region"]] }}
        - (set the Server's url to it)
  - when: size(body.errors) > 0 && size(body.resources) > 0
    message: &reasons "{{ body.errors.map(one, one.message).join('; ') }}"
    means: unknown
  - {when: body.errors, message: *reasons}
test: {operation: search_hosts, arguments: {limit: 1}}

operations:
  search_alerts:
    description: Search endpoint alerts and detections, newest first, by host, severity, status or time.
    effect: read
    parameters:
      hostname: &hostname {description: The name of the host., format: hostname}
      severity: {description: Only alerts of this severity., enum: [Informational, Low, Medium, High, Critical]}
      status: {description: Only alerts in this state., enum: &states [new, in_progress, reopened, closed]}
      since: {description: "The earliest time, or how long ago, such as 24h.", format: date-time}
      filter: &filter {description: A further filter in Falcon Query Language.}
    steps:
      - request: POST /alerts/combined/alerts/v1
        json:
          filter:
            $join: +
            $of:
              - device.hostname:{{ single_quoted(args.hostname) }}
              - severity_name:'{{ args.severity }}'
              - status:'{{ args.status }}'
              - created_timestamp:>='{{ moment(args.since) }}'
              - ({{ raw(args.filter) }})
          sort: created_timestamp|desc
          limit: "{{ page.size }}"
          after: "{{ page.cursor }}"
        items: body.resources
        total: body.meta.pagination.total
        paging: &by_token {style: cursor, cursor: body.meta.pagination.after}

  get_alert:
    description: Get the details of one alert or detection, such as its process, command line, tactic and technique.
    effect: read
    parameters:
      alert_id: &alert {description: The composite id of the alert., required: true, pattern: "^\\S+$"}
    steps:
      - request: POST /alerts/entities/alerts/v2
        json: {composite_ids: ["{{ args.alert_id }}"]}
    result: "{{ body.resources[0] }}"

  update_alert:
    description: Close, reopen, assign, tag or comment on an alert or detection.
    effect: write
    parameters:
      alert_id: *alert
      status: {description: The new state., enum: *states}
      assignee: {description: The e-mail address of the user to assign it to., format: email}
      tag: {description: A tag to add.}
      comment: {description: A comment to add.}
    steps:
      - request: PATCH /alerts/entities/alerts/v3
        json:
          composite_ids: ["{{ args.alert_id }}"]
          action_parameters:
            - {$if: args.assignee, name: assign_to_user_id, value: "{{ args.assignee }}"}
            - {$if: args.status, name: update_status, value: "{{ args.status }}"}
            - {$if: args.tag, name: add_tag, value: "{{ args.tag }}"}
            - {$if: args.comment, name: append_comment, value: "{{ args.comment }}"}

  search_hosts:
    description: Find hosts, laptops and servers by name or IP address, with their system, sensor and containment state.
    effect: read
    parameters:
      hostname: *hostname
      ip: {description: The host's local IP address., format: ipv4}
      filter: *filter
    steps:
      - id: found
        request: GET /devices/queries/devices/v1
        query:
          filter:
            $join: +
            $of:
              - hostname:{{ single_quoted(args.hostname) }}
              - local_ip:{{ single_quoted(args.ip) }}
              - ({{ raw(args.filter) }})
          limit: "{{ page.size }}"
          offset: "{{ page.offset }}"
        items: body.resources
        total: body.meta.pagination.total
        paging: {style: offset, size: 5000}
      - for_each: steps.found.items
        batch: 1000
        request: POST /devices/entities/devices/v2
        json: {ids: "{{ item }}"}
        items: body.resources

  get_host:
    description: Get the details of one host by its device id.
    effect: read
    parameters:
      device_id: &device {description: The device id (agent id) of the host., required: true, pattern: "^\\S+$"}
    steps:
      - request: POST /devices/entities/devices/v2
        json: &that_device {ids: ["{{ args.device_id }}"]}
    result: "{{ body.resources[0] }}"

  get_host_logins:
    description: Show which users recently logged in to a host.
    effect: read
    parameters:
      device_id: *device
    steps:
      - request: POST /devices/combined/devices/login-history/v2
        json: *that_device
    result: "{{ body.resources[0] }}"

  contain_host:
    description: Contain a host, which isolates the endpoint from the network.
    effect: write
    undo: {call: lift_containment}
    parameters:
      device_id: *device
    steps:
      - request: POST /devices/entities/devices-actions/v2
        query: {action_name: contain}
        json: *that_device

  lift_containment:
    description: Release a contained host from isolation, so that it can use the network again.
    effect: write
    undo: {call: contain_host}
    parameters:
      device_id: *device
    steps:
      - request: POST /devices/entities/devices-actions/v2
        query: {action_name: lift_containment}
        json: *that_device

  search_indicators:
    description: Search the custom indicators of compromise (IOCs) for a file hash, domain or IP address.
    effect: read
    parameters:
      value: {description: "The hash, domain or address."}
      type: {description: The kind of indicator., enum: [domain, ipv4, ipv6, md5, sha256]}
    steps:
      - request: GET /iocs/combined/indicator/v1
        query:
          filter: {$join: +, $of: ["type:'{{ args.type }}'", "value:{{ single_quoted(args.value) }}"]}
          limit: "{{ page.size }}"
          after: "{{ page.cursor }}"
        items: body.resources
        total: body.meta.pagination.total
        paging: *by_token

  block_hash:
    description: Block a file from running on every endpoint, by adding its SHA-256 hash as a custom indicator.
    effect: write
    undo: {call: unblock_hash}
    parameters:
      sha256: &sha256 {description: The SHA-256 hash of the file., required: true, pattern: "^[0-9a-fA-F]{64}$"}
      description: {description: Why it is blocked.}
      severity: {description: The severity of the detections that it raises., enum: [informational, low, medium, high, critical], default: high}
      platforms: {type: array, description: The platforms to block it on., enum: &platforms [windows, mac, linux], default: *platforms}
    steps:
      - request: POST /iocs/entities/indicators/v1
        json:
          indicators:
            - type: sha256
              value: "{{ args.sha256 }}"
              action: prevent
              severity: "{{ args.severity }}"
              description: "{{ args.description }}"
              platforms: "{{ args.platforms }}"
              applied_globally: true
    result: "{{ body.resources[0] }}"

  unblock_hash:
    description: Unblock a file on endpoints, by deleting the custom indicator that blocks its SHA-256 hash.
    effect: write
    parameters:
      sha256: *sha256
    steps:
      - id: found
        effect: read
        request: GET /iocs/combined/indicator/v1
        query: {filter: "type:'sha256'+value:'{{ args.sha256.lowerAscii() }}'"}
        errors:
          - when: status == 200 && (body.resources == null || size(body.resources) != 1)
            message: there is not exactly one custom indicator with that hash
          - when: status == 200 && !body.resources[0].action.startsWith("prevent")
            message: the custom indicator with that hash does not block it
      - request: DELETE /iocs/entities/indicators/v1
        query: {ids: "{{ steps.found.body.resources[0].id }}"}
    result: {unblocked: "{{ args.sha256 }}"}

  search_vulnerabilities:
    description: Search the vulnerabilities that Spotlight found on endpoints and that are not closed, by CVE or host.
    effect: read
    parameters:
      cve: {description: "The CVE id, such as CVE-2024-3094."}
      device_id: {description: The device id (agent id) of the host.}
      filter: *filter
    steps:
      - request: GET /spotlight/combined/vulnerabilities/v1
        query:
          filter:
            $join: +
            $of:
              - status:!'closed'
              - cve.id:[{{ single_quoted(args.cve) }}]
              - aid:{{ single_quoted(args.device_id) }}
              - ({{ raw(args.filter) }})
          facet: host_info
          limit: "{{ page.size }}"
          after: "{{ page.cursor }}"
        items: body.resources
        total: body.meta.pagination.total
        paging: *by_token

  search_events:
    description: Hunt through raw endpoint telemetry and logs in Next-Gen SIEM with a CQL query.
    effect: read
    parameters:
      query: {description: The query in CrowdStrike Query Language., required: true}
      repository: {description: The repository or view to search., default: search-all}
      since: {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 24h}
      until: {description: The latest time., format: date-time}
    steps:
      - id: job
        request: POST /humio/api/v1/repositories/{{ args.repository }}/queryjobs
        json:
          queryString: "{{ args.query }}"
          start: "{{ millis(moment(args.since)) }}"
          end: "{{ millis(moment(args.until)) }}"
      - request: GET /humio/api/v1/repositories/{{ args.repository }}/queryjobs/{{ steps.job.body.id }}
        until: body.done
        errors:
          - {when: body.cancelled, message: the search was cancelled}
          # The warnings under metaData are the older form.
          - when: body.done && (size(body.warnings) > 0 || size(body.metaData.warnings) > 0 || size(body.metaData.warning) > 0)
            message:
              $join: " "
              $of:
                - "CrowdStrike warns:"
                - $first:
                    - {$if: body.warnings, $join: "; ", $of: "{{ body.warnings.map(one, type(one) == map ? one.message : one) }}"}
                    - {$join: "; ", $of: "{{ body.metaData.warnings }}"}
                    - "{{ body.metaData.warning }}"
            means: partial
        items: body.?events
        # Where that flag is absent, a search with no aggregate may have met LogScale's default of 200 events.
        more: >-
          cel.bind(flag, body.?metaData.?extraData.?hasMoreEvents.orValue(dyn(null)), flag != null ? string(flag) == "true"
          : size(body.events) == 200 && body.?metaData.?isAggregate.orValue(false) != true)
    cleanup:
      - when: failed
        request: DELETE /humio/api/v1/repositories/{{ args.repository }}/queryjobs/{{ steps.job.body.id }}
