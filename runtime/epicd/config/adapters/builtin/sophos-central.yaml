kind: Adapter
name: sophos-central
product: Sophos Central
description: Endpoint protection and XDR.
sources:
  - name: sophos/sophos-central-apis-postman
    revision: "b421160"
    files: [Sophos Central APIs.postman_collection.json]
  - name: sophos/Sophos-Central-SIEM-Integration
    revision: "2399342"
    files: [api_client.py]
checked: >-
  Each request's method, path, query parameters and body keys checked by a script against the vendor's Postman collection.
  Unblocking a hash was only read.
omitted:
  - Tamper protection, whose reply holds passwords.
  - Live Discover, cases, the SIEM feed, and the firewall and e-mail products.

hosts:
  api: {description: "The API of your tenant's data region, such as https://api-us01.central.sophos.com."}
  login: {description: Gives out tokens., default: "https://id.sophos.com"}
  global: {description: Tells whose a token is., default: "https://api.central.sophos.com"}
settings:
  tenant_id: {description: "For a partner's or an organisation's credentials, the tenant to act for.", optional: true}
credentials:
  client_id: {description: The API credential's client id., secret: false}
  client_secret: {description: The API credential's secret.}
auth:
  - oauth2: {host: login, path: /api/v2/oauth2/token, form: {scope: token}}
    login:
      - request: GET /whoami/v1
        host: global
        headers: {Authorization: "Bearer {{ session.token }}"}
        errors:
          - when: body.idType != "tenant" && !has(settings.tenant_id)
            message: these credentials are not a tenant's, so give settings.tenant_id
        keep: {caller: body.id}
        not_secret: [caller]
    headers:
      Authorization: Bearer {{ session.token }}
      X-Tenant-ID: "{{ has(settings.tenant_id) ? settings.tenant_id : session.caller }}"
errors:
  - {when: status >= 400 && has(body.error), message: "{{ body.error }}: {{ body.message }}"}
test: {operation: search_endpoints, arguments: {limit: 1}}

operations:
  search_alerts:
    description: Search alerts about malware, threats and the health of devices, by severity, product or time.
    effect: read
    parameters:
      severity: {description: Only alerts of this severity., enum: [high, medium, low]}
      product: {description: "Only alerts from this product, such as endpoint or server."}
      since: &since {description: "The earliest time, or how long ago, such as 24h.", format: date-time}
    steps:
      - request: GET /common/v1/alerts
        query:
          severity: "{{ args.severity }}"
          product: "{{ args.product }}"
          from: &from "{{ strftime(moment(args.since), '%Y-%m-%dT%H:%M:%S.000Z') }}"
          <<: &page {pageSize: "{{ page.size }}", pageFromKey: "{{ page.cursor }}"}
        items: body.items
        more: &goes_on body.pages.nextKey
        paging: &by_key {style: cursor, cursor: body.pages.nextKey}

  get_alert:
    description: Get the details of one alert, with its device and the actions that can be taken on it.
    effect: read
    parameters:
      alert_id: &alert {description: The id of the alert., required: true}
    steps:
      - request: GET /common/v1/alerts/{{ args.alert_id }}

  act_on_alert:
    description: Acknowledge an alert, or clean up the threat or unwanted application that it reports.
    effect: write
    destructive: true
    parameters:
      alert_id: *alert
      action: {description: "One of the alert's allowedActions, such as acknowledge or cleanPua.", default: acknowledge}
      message: {description: A comment on the action.}
    steps:
      - request: POST /common/v1/alerts/{{ args.alert_id }}/actions
        json: {action: "{{ args.action }}", message: "{{ args.message }}"}

  search_endpoints:
    description: Find computers, laptops and servers by host name, IP address or user, with their health and protection state.
    effect: read
    parameters:
      hostname: {description: "The name of the endpoint, or a part of it.", format: hostname}
      ip: {description: An IP address of the endpoint., format: ipv4}
      user: {description: "The name of the person who uses it, or a part of it."}
      health: {description: "Only endpoints of this health, such as bad or suspicious."}
      isolated: {type: boolean, description: "If true, only isolated endpoints."}
    steps:
      - request: GET /endpoint/v1/endpoints
        query:
          hostnameContains: "{{ args.hostname }}"
          ipAddresses: "{{ args.ip }}"
          associatedPersonContains: "{{ args.user }}"
          healthStatus: "{{ args.health }}"
          isolationStatus: {$if: args.isolated, $first: [isolated]}
          <<: *page
        items: body.items
        more: *goes_on
        # The collection shows a page above 50 only for alerts.
        paging: &by_fifty {<<: *by_key, size: 50}

  isolate_endpoint:
    description: Isolate a computer or server, which cuts the endpoint off from the network.
    effect: write
    undo: {call: release_endpoint, with: {endpoint_id: "{{ args.endpoint_id }}"}}
    parameters: &isolation
      endpoint_id: &endpoint {description: The id of the endpoint., required: true, pattern: "^\\S+$"}
      comment: {description: The reason.}
    steps:
      - request: POST /endpoint/v1/endpoints/isolation
        json: {enabled: true, ids: ["{{ args.endpoint_id }}"], comment: "{{ args.comment }}"}

  release_endpoint:
    description: Release an endpoint from isolation, so that it can use the network again.
    effect: write
    undo: {call: isolate_endpoint, with: {endpoint_id: "{{ args.endpoint_id }}"}}
    parameters: *isolation
    steps:
      - request: POST /endpoint/v1/endpoints/isolation
        json: {enabled: false, ids: ["{{ args.endpoint_id }}"], comment: "{{ args.comment }}"}

  scan_endpoint:
    description: Start an antivirus scan of an endpoint for malware.
    effect: write
    parameters:
      endpoint_id: *endpoint
    steps:
      - request: POST /endpoint/v1/endpoints/{{ args.endpoint_id }}/scans
        json: {}

  block_hash:
    description: Block a file from running on endpoints, by adding its SHA-256 hash to the blocked items.
    effect: write
    undo: {call: unblock_hash}
    parameters:
      sha256: &sha256 {description: The SHA-256 hash of the file., required: true, pattern: "^[0-9a-fA-F]{64}$"}
      comment: {description: Why it is blocked., required: true}
    steps:
      - request: POST /endpoint/v1/settings/blocked-items
        json: {type: sha256, properties: {sha256: "{{ args.sha256 }}"}, comment: "{{ args.comment }}"}

  unblock_hash:
    description: Unblock a file on endpoints, by deleting its SHA-256 hash from the blocked items.
    effect: write
    idempotent: true
    parameters:
      sha256: *sha256
    steps:
      - id: found
        request: GET /endpoint/v1/settings/blocked-items
        query: {page: "{{ page.number }}", pageSize: "{{ page.size }}"}
        items: body.items
        where: row.properties.?sha256.orValue("").lowerAscii() == args.sha256.lowerAscii()
        paging: {style: page, first: 1, size: 50}
      - for_each: steps.found.items
        request: DELETE /endpoint/v1/settings/blocked-items/{{ item.id }}
    result: {sha256: "{{ args.sha256 }}", removed: "{{ size(steps.found.items) }}"}

  search_detections:
    description: Search XDR detections, most severe first, with their rule, device and MITRE ATT&CK technique.
    effect: read
    parameters:
      severities: {type: array, of: integer, description: "Only detections of these severities, of which 10 is the highest.", maximum: 10}
      rule: {description: Only detections by this rule.}
      since: &day {<<: *since, default: 24h}
    steps:
      - id: run
        request: POST /detections/v1/queries/detections
        json:
          severity: "{{ args.severities }}"
          detectionRule: "{{ args.rule }}"
          sort: [{field: severity, direction: desc}]
          from: *from
          to: &now "{{ strftime(now, '%Y-%m-%dT%H:%M:%S.000Z') }}"
      - &wait
        request: GET /detections/v1/queries/detections/{{ steps.run.body.id }}
        until: body.status == "finished"
        errors:
          - {when: body.status == "finished" && body.result != "succeeded", message: "the query ended as {{ body.result }}"}
      - request: GET /detections/v1/queries/detections/{{ steps.run.body.id }}/results
        query: {page: "{{ page.number }}", pageSize: "{{ page.size }}"}
        items: body.items
        total: body.pages.items
        paging: {style: page, first: 1, size: 50}

  search_data_lake:
    description: Hunt through endpoint telemetry in the XDR Data Lake with an SQL query.
    effect: read
    parameters:
      query: {description: "The SQL query, over the table xdr_data.", required: true}
      since: *day
    steps:
      - id: run
        request: POST /xdr-query/v1/queries/runs
        json: {adHocQuery: {template: "{{ args.query }}"}, from: *from, to: *now}
      - <<: *wait
        request: GET /xdr-query/v1/queries/runs/{{ steps.run.body.id }}
      - request: GET /xdr-query/v1/queries/runs/{{ steps.run.body.id }}/results
        query: *page
        items: body.items
        more: *goes_on
        paging: *by_fifty
    cleanup:
      - when: failed
        request: POST /xdr-query/v1/queries/runs/{{ steps.run.body.id }}/cancel
