kind: Adapter
name: lacework
product: Lacework FortiCNAPP
description: Cloud workload and posture security.
sources:
  - name: lacework/python-sdk
    revision: "3b74b39"
    files:
      - laceworksdk/http_session.py
      - laceworksdk/api/search_endpoint.py
      - laceworksdk/api/v2/alerts.py
      - laceworksdk/api/v2/vulnerabilities.py
      - examples/example_active_container_vulnerabilities.py
      - tests/api/v2/test_configs.py
  - {name: "laceworksdk, on PyPI", revision: "4.1.0", files: [laceworksdk]}
  - name: lacework/go-sdk
    revision: "6a5fc714"
    files:
      - api/alerts_search.go
      - api/alerts_details.go
      - api/alerts_details_timeline.go
      - api/alerts_details_integrations.go
      - api/alerts_comment.go
      - api/alerts_close.go
      - api/v2_search_filters.go
      - api/v2_vulnerabilities.go
      - api/entities_machines.go
      - api/entities_users.go
      - api/compliance_evaluations_aws.go
      - api/lql_execute.go
      - cli/cmd/vuln_host_list_hosts.go
      - cli/cmd/vuln_container_scan.go
checked: >-
  Sign-in, routes and writes compared with what the Python SDK sent to a loopback server; search bodies and replies with
  its and the Go SDK's source. Unconfirmed, as the SDKs show them only in replies: filters on a host's name or address,
  a user's name, a finding's severity and a compliance result's status (NonCompliant).
omitted:
  - A search by file hash, whose field the SDKs do not show.
  - An alert's integrations, and the channels in its timeline, whose settings can hold credentials.
  - Searches over more than 7 days, which is the API's widest range; move since and until together.

hosts:
  api: {description: "Your account's address, such as https://example.lacework.net."}
settings:
  subaccount: {description: "In an organisation, the account to act for.", optional: true}
credentials:
  key_id: {description: The API key's id., secret: false}
  secret: {description: The API key's secret.}
auth:
  - login:
      - request: POST /api/v2/access/tokens
        headers: {X-LW-UAKS: "{{ credentials.secret }}"}
        json: {keyId: "{{ credentials.key_id }}", expiryTime: 3600}
        keep: {token: body.token}
        expires: body.expiresAt
    headers: {Authorization: "Bearer {{ session.token }}", Account-Name: "{{ settings.subaccount }}"}
errors:
  - {when: status >= 400 && has(body.message), message: "{{ body.message }}"}
test: {operation: search_alerts, arguments: {limit: 1}}

operations:
  search_alerts:
    description: Search the alerts on cloud accounts and workloads, such as anomalies and policy violations, by severity, status or time.
    effect: read
    parameters:
      severity: &severity {description: Only those of this severity., enum: [Critical, High, Medium, Low, Info]}
      status: {description: Only alerts in this state., enum: [Open, Closed]}
      alert_type: {description: Only alerts of this type.}
      since: &since {description: "The earliest time, or how long ago; at most 7 days before until.", format: date-time, default: 24h}
      until: &until {description: The latest time., format: date-time, default: now}
    steps:
      - request: POST /api/v2/Alerts/search
        json:
          timeFilter: &times {startTime: "{{ moment(args.since) }}", endTime: "{{ moment(args.until) }}"}
          filters:
            - &by_severity {$if: has(args.severity), field: severity, expression: eq, value: "{{ args.severity }}"}
            - {$if: has(args.status), field: status, expression: eq, value: "{{ args.status }}"}
            - {$if: has(args.alert_type), field: alertType, expression: eq, value: "{{ args.alert_type }}"}
        <<: &paged
          items: &rows "status == 204 ? [] : body.data"
          total: body.paging.totalRows
          paging: {style: link, link: body.paging.urls.nextPage}

  get_alert:
    description: Get the details of one cloud alert, or its events, investigation answers or related alerts.
    effect: read
    parameters:
      alert_id: &alert {type: integer, description: The id of the alert., required: true}
      scope: {description: The part to get., enum: [Details, Events, Investigation, RelatedAlerts], default: Details}
    steps:
      - request: GET /api/v2/Alerts/{{ args.alert_id }}
        query: {scope: "{{ args.scope }}"}
    result: "{{ body.data }}"

  get_alert_timeline:
    description: Show the timeline of a cloud alert, with its comments and who changed it.
    effect: read
    limit: 200
    parameters:
      alert_id: *alert
    steps:
      - request: GET /api/v2/Alerts/{{ args.alert_id }}
        query: {scope: Timeline}
        items: *rows
        each:  # An entry also holds the settings of its alert channel.
          id: "{{ row.id }}"
          type: "{{ row.entryType }}"
          author_type: "{{ row.entryAuthorType }}"
          user: "{{ row.user.username }}"
          message: "{{ row.message.value }}"
          external_time: "{{ row.externalTime }}"
          channel: "{{ row.alertChannel.NAME }}"

  close_alert:
    description: Close a cloud alert, as a false positive or for another reason.
    effect: write
    parameters:
      alert_id: *alert
      reason:
        description: Why it is closed. The reason other needs a comment.
        required: true
        enum: [other, false_positive, not_enough_information, malicious_and_resolved, routine_testing, expected_behavior]
      comment: {description: An explanation.}
    steps:
      - request: POST /api/v2/Alerts/{{ args.alert_id }}/close
        json:
          reason: >-
            {{ {"other": 0, "false_positive": 1, "not_enough_information": 2, "malicious_and_resolved": 3,
            "routine_testing": 4, "expected_behavior": 5}[args.reason] }}
          comment: "{{ args.comment }}"

  add_alert_comment:
    description: Add a comment or note to a cloud alert.
    effect: write
    parameters:
      alert_id: *alert
      comment: {description: The comment., required: true}
    steps:
      - request: POST /api/v2/Alerts/{{ args.alert_id }}/comment
        json: {comment: "{{ args.comment }}"}
    result: {alert_id: "{{ args.alert_id }}", entry_id: "{{ body.data.id }}"}

  search_machines:
    description: Find cloud hosts and VMs by name or IP address, with their instance id, account and zone.
    effect: read
    parameters:
      hostname: &hostname {description: The exact name of the host., format: hostname}
      ip: {description: The host's primary IP address., format: ipv4}
      since: *since
      until: *until
    steps:
      - request: POST /api/v2/Entities/Machines/search
        json:
          timeFilter: *times
          filters:
            - {$if: has(args.hostname), field: hostname, expression: eq, value: "{{ args.hostname }}"}
            - {$if: has(args.ip), field: primaryIpAddr, expression: eq, value: "{{ args.ip }}"}
        <<: *paged
        each:  # The tags also hold a part of the agent's token.
          mid: "{{ row.mid }}"
          hostname: "{{ row.hostname }}"
          ip: "{{ row.primaryIpAddr }}"
          external_ip: "{{ row.machineTags.ExternalIp }}"
          os: "{{ row.machineTags.os }}"
          provider: "{{ row.machineTags.VmProvider }}"
          account: {$first: ["{{ row.machineTags.Account }}", "{{ row.machineTags.ProjectId }}"]}
          instance_id: "{{ row.machineTags.InstanceId }}"
          zone: "{{ row.machineTags.Zone }}"
          startTime: "{{ row.startTime }}"
          endTime: "{{ row.endTime }}"

  search_users:
    description: Find on which cloud hosts a local user account was seen, and its groups.
    effect: read
    parameters:
      user: {description: The name of the account., required: true}
      since: *since
      until: *until
    steps:
      - request: POST /api/v2/Entities/Users/search
        json: {timeFilter: *times, filters: [{field: username, expression: eq, value: "{{ args.user }}"}]}
        <<: *paged

  search_host_vulnerabilities:
    description: Search the vulnerable packages on cloud hosts that are not fixed, by host, CVE or severity. Each assessment gives its own rows.
    effect: read
    parameters:
      hostname: *hostname
      cve: &cve {description: "The CVE id, such as CVE-2024-3094."}
      severity: *severity
      since: *since
      until: *until
    steps:
      - request: POST /api/v2/Vulnerabilities/Hosts/search
        json:
          timeFilter: *times
          filters:
            - {field: status, expression: ne, value: Fixed}
            - {$if: has(args.hostname), field: evalCtx.hostname, expression: eq, value: "{{ args.hostname }}"}
            - &by_cve {$if: has(args.cve), field: vulnId, expression: eq, value: "{{ args.cve }}"}
            - *by_severity
        <<: *paged
        each:
          mid: "{{ row.mid }}"
          hostname: "{{ row.evalCtx.hostname }}"
          <<: &finding
            cve: "{{ row.vulnId }}"
            severity: "{{ row.severity }}"
            status: "{{ row.status }}"
            package: "{{ row.featureKey }}"
            fixed_version: "{{ row.fixInfo.fixed_version }}"
            assessed: "{{ row.startTime }}"

  search_container_vulnerabilities:
    description: Search the vulnerabilities in container images, by repository, CVE or severity.
    effect: read
    parameters:
      repository: {description: The image's repository.}
      cve: *cve
      severity: *severity
      since: *since
      until: *until
    steps:
      - request: POST /api/v2/Vulnerabilities/Containers/search
        json:
          timeFilter: *times
          filters:
            - {field: status, expression: eq, value: VULNERABLE}
            - {$if: has(args.repository), field: evalCtx.image_info.repo, expression: eq, value: "{{ args.repository }}"}
            - *by_cve
            - *by_severity
        <<: *paged
        each:
          image_id: "{{ row.imageId }}"
          registry: "{{ row.evalCtx.image_info.registry }}"
          repository: "{{ row.evalCtx.image_info.repo }}"
          digest: "{{ row.evalCtx.image_info.digest }}"
          <<: *finding

  search_compliance_violations:
    description: Search the AWS, Azure or Google Cloud resources that are misconfigured and fail a compliance check, such as a CIS benchmark.
    effect: read
    parameters:
      cloud: {description: The cloud provider., enum: [Aws, Azure, Gcp], default: Aws}
      resource: {description: "Only this resource, such as an ARN."}
      severity: *severity
      since: *since
      until: *until
    steps:
      - request: POST /api/v2/Configs/ComplianceEvaluations/search
        json:
          dataset: "{{ args.cloud }}Compliance"
          timeFilter: *times
          filters:
            - {field: status, expression: eq, value: NonCompliant}
            - {$if: has(args.resource), field: resource, expression: eq, value: "{{ args.resource }}"}
            - *by_severity
        <<: *paged

  search_lql:
    description: Hunt through cloud audit logs, processes and configuration with a query in Lacework Query Language (LQL).
    effect: read
    parameters:
      query: {description: The text of the LQL query., required: true}
      since: {<<: *since, description: "The earliest time, or how long ago, such as 24h."}
      until: *until
    steps:
      - request: POST /api/v2/Queries/execute
        json:
          query: {queryText: "{{ args.query }}"}
          options: {limit: "{{ args.limit }}"}
          arguments:
            - {name: StartTimeRange, value: '{{ strftime(moment(args.since), "%Y-%m-%dT%H:%M:%S.000Z") }}'}
            - {name: EndTimeRange, value: '{{ strftime(moment(args.until), "%Y-%m-%dT%H:%M:%S.000Z") }}'}
        items: *rows
        total: body.paging.totalRows
        # A reply holds at most 5,000 rows.
        more: status != 204 && (size(body.data) >= math.least(args.limit, 5000) || size(body.paging.urls.nextPage) > 0)
