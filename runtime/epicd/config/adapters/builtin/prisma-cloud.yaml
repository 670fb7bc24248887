kind: Adapter
name: prisma-cloud
product: Palo Alto Networks Prisma Cloud
description: Cloud security posture management.
sources:
  - name: PaloAltoNetworks/pan.dev
    revision: "481855cc2"
    files:
      - openapi-specs/cspm/Login.json
      - openapi-specs/cspm/Alerts.json
      - openapi-specs/cspm/Policy.json
      - openapi-specs/cspm/SearchMicroService.json
      - openapi-specs/cspm/CompliancePosture.json
      - products/prisma-cloud/api/cspm/api-errors.md
      - products/prisma-cloud/api/cspm/api-time-range-model.md
  - name: PaloAltoNetworks/prismacloud-api-python
    revision: "d1ea532"
    files: [prismacloud/api/cspm/cspm.py, prismacloud/api/cspm/_endpoints.py, prismacloud/api/pc_lib_api.py]
checked: >-
  Methods, paths, query parameter names and top-level body keys checked by script against the vendor's OpenAPI specs.
  The to_now time range follows the vendor's page on time ranges, where the specs differ from it.
omitted:
  - Compute (workload protection) and code security, which are other APIs.
  - Network and IAM queries.
  - A resource's raw configuration and an audit event's raw record, since they can hold secrets.

hosts:
  api: {description: "The API of your tenant's stack, such as https://api2.prismacloud.io."}
credentials:
  access_key_id: {description: The id of an access key., secret: false}
  secret_key: {description: The key's secret.}
auth:
  - login:
      - request: POST /login
        json: {username: "{{ credentials.access_key_id }}", password: "{{ credentials.secret_key }}"}
        keep: {token: body.token}
    lifetime: 9m
    headers: {x-redlock-auth: "{{ session.token }}"}
errors:
  - when: status in [400, 403, 404, 405] && "x-redlock-status" in headers
    message: '{{ headers["x-redlock-status"] }}'
test: {operation: search_alerts, arguments: {limit: 1}}

operations:
  search_alerts:
    description: Search cloud misconfiguration and policy violation alerts by severity, status, account or resource.
    effect: read
    parameters:
      status:
        description: Only alerts in this state.
        enum: [open, dismissed, snoozed, resolved, pending_resolution]
        default: open
      severity: {description: Only alerts of this severity., enum: [critical, high, medium, low, informational]}
      account: &account {description: The name of the cloud account.}
      cloud: &cloud {description: "The cloud provider, such as aws, azure or gcp."}
      resource: {description: "The name of the resource, such as a bucket or an instance."}
      policy: {description: The whole name of the policy.}
      days: {type: integer, description: How many days to look back., default: 30, minimum: 1}
    steps:
      - request: GET /v2/alert
        query:
          timeType: relative
          timeAmount: "{{ args.days }}"
          timeUnit: day
          detailed: true  # or a policy has no name or severity
          alert.status: "{{ args.status }}"
          policy.severity: "{{ args.severity }}"
          policy.name: "{{ args.policy }}"
          cloud.account: "{{ args.account }}"
          cloud.type: "{{ args.cloud }}"
          resource.name: "{{ args.resource }}"
          limit: "{{ page.size }}"
          pageToken: "{{ page.cursor }}"
        items: body.items
        each:
          id: "{{ row.id }}"
          status: "{{ row.status }}"
          alertTime: "{{ row.alertTime }}"
          lastSeen: "{{ row.lastSeen }}"
          policy:
            policyId: "{{ row.policy.policyId }}"
            name: "{{ row.policy.name }}"
            severity: "{{ row.policy.severity }}"
            policyType: "{{ row.policy.policyType }}"
            remediable: "{{ row.policy.remediable }}"
          resource:
            id: "{{ row.resource.id }}"
            name: "{{ row.resource.name }}"
            resourceType: "{{ row.resource.resourceType }}"
            cloudType: "{{ row.resource.cloudType }}"
            account: "{{ row.resource.account }}"
            region: "{{ row.resource.region }}"
        more: body.nextPageToken
        paging: {style: cursor, cursor: body.nextPageToken}

  get_alert:
    description: Get the details of one cloud alert, with the affected resource, its history and the recommended fix.
    effect: read
    parameters:
      # Never blank, since the writes send it beside a filter that matches every alert.
      alert_id: &alert {description: "The id of the alert, such as P-1234.", required: true, pattern: '^\S+$'}
    steps:
      - request: GET /alert/{{ args.alert_id }}
        query: {detailed: true}
    result:
      id: "{{ body.id }}"
      status: "{{ body.status }}"
      reason: "{{ body.reason }}"
      alertTime: "{{ body.alertTime }}"
      firstSeen: "{{ body.firstSeen }}"
      lastSeen: "{{ body.lastSeen }}"
      eventOccurred: "{{ body.eventOccurred }}"
      triggeredBy: "{{ body.triggeredBy }}"
      dismissedBy: "{{ body.dismissedBy }}"
      dismissalNote: "{{ body.dismissalNote }}"
      dismissalUntilTs: "{{ body.dismissalUntilTs }}"
      history: "{{ body.history }}"
      alertAttribution: "{{ body.alertAttribution }}"
      connectionDetails: "{{ body.connectionDetails }}"
      policy: "{{ body.policy }}"
      resource:
        id: "{{ body.resource.id }}"
        rrn: "{{ body.resource.rrn }}"
        name: "{{ body.resource.name }}"
        resourceType: "{{ body.resource.resourceType }}"
        cloudType: "{{ body.resource.cloudType }}"
        account: "{{ body.resource.account }}"
        accountId: "{{ body.resource.accountId }}"
        cloudAccountOwners: "{{ body.resource.cloudAccountOwners }}"
        region: "{{ body.resource.region }}"
        resourceTags: "{{ body.resource.resourceTags }}"
        url: "{{ body.resource.url }}"

  dismiss_alert:
    description: Dismiss a cloud alert as a false positive or an accepted risk, or snooze it for some days.
    effect: write
    undo: {call: reopen_alert}
    parameters:
      alert_id: *alert
      note: {description: Why it is dismissed., required: true}
      snooze_days: {type: integer, description: Only snooze it for this many days., minimum: 1}
    steps:
      - request: POST /alert/dismiss
        json:
          alerts: ["{{ args.alert_id }}"]
          dismissalNote: "{{ args.note }}"
          dismissalTimeRange:
            $if: args.snooze_days
            type: relative
            value: {amount: "{{ args.snooze_days }}", unit: day}
          filter: &any_time {timeRange: {type: to_now, value: epoch}}

  reopen_alert:
    description: Reopen a cloud alert that was dismissed or snoozed.
    effect: write
    parameters:
      alert_id: *alert
    steps:
      - request: POST /alert/reopen
        json: {alerts: ["{{ args.alert_id }}"], filter: *any_time}

  get_remediation:
    description: Show the commands that would fix an alert's misconfiguration, and their impact, without running them.
    effect: read
    parameters:
      alert_id: *alert
    steps:
      - request: POST /alert/remediation
        json: {alerts: ["{{ args.alert_id }}"], filter: *any_time}

  remediate_alert:
    description: Fix the misconfiguration behind an alert, by running its policy's remediation in the cloud account.
    effect: write
    destructive: true
    parameters:
      alert_id: *alert
    steps:
      - request: PATCH /alert/remediation/{{ args.alert_id }}

  get_policy:
    description: Get a cloud security policy, with its rule, severity, recommendation and compliance mappings.
    effect: read
    parameters:
      policy_id: {description: The id of the policy., required: true}
    steps:
      - request: GET /policy/{{ args.policy_id }}

  search_resources:
    description: Find cloud assets, such as buckets, instances or security groups, by their configuration with RQL.
    effect: read
    parameters:
      query: {description: "An RQL query that begins with: config from cloud.resource where", required: true}
    steps:
      - request: POST /search/config
        json:
          query: "{{ args.query }}"
          timeRange: {type: to_now, value: epoch}
          withResourceJson: false
          limit: "{{ page.size }}"
        # Only the first page is wrapped in data.
        items: &rows "has(body.data) ? body.data.items : body.items"
        total: body.data.totalRows
        more: &token "has(body.data) ? body.data.nextPageToken : body.nextPageToken"
        paging:
          style: cursor
          cursor: *token
          later:
            request: POST /search/config/page
            json: {pageToken: "{{ page.cursor }}", withResourceJson: false, limit: "{{ page.size }}"}

  search_audit_events:
    description: Search cloud audit logs with RQL, to see who did what in an AWS, Azure or GCP account.
    effect: read
    parameters:
      query: {description: "An RQL query that begins with: event from cloud.audit_logs where", required: true}
      hours: {type: integer, description: How many hours to look back., default: 24, minimum: 1}
    steps:
      - request: POST /search/event
        json:
          query: "{{ args.query }}"
          timeRange: {type: relative, value: {amount: "{{ args.hours }}", unit: hour}}
          limit: "{{ page.size }}"
        items: *rows
        each:
          id: "{{ row.id }}"
          eventTs: "{{ row.eventTs }}"
          name: "{{ row.name }}"
          type: "{{ row.type }}"
          source: "{{ row.source }}"
          success: "{{ row.success }}"
          subject: "{{ row.subject }}"
          subjectType: "{{ row.subjectType }}"
          role: "{{ row.role }}"
          accessKeyUsed: "{{ row.accessKeyUsed }}"
          ip: "{{ row.ip }}"
          countryName: "{{ row.countryName }}"
          cityName: "{{ row.cityName }}"
          account: "{{ row.account }}"
          accountName: "{{ row.accountName }}"
          regionName: "{{ row.regionName }}"
          objects: "{{ row.objects }}"
        total: body.data.totalRows
        more: *token
        paging:
          style: cursor
          cursor: *token
          later:
            request: POST /search/event/page
            json: {pageToken: "{{ page.cursor }}", limit: "{{ page.size }}"}

  get_compliance_posture:
    description: Show how many cloud resources pass and fail each compliance standard, such as CIS, PCI DSS or SOC 2.
    effect: read
    parameters:
      standard: {description: The whole name of one standard.}
      account: *account
      cloud: *cloud
    steps:
      - request: GET /v2/compliance/posture
        query:
          # The spec lists only relative times here, but the vendor's page on time ranges gives this one.
          timeType: to_now
          timeUnit: epoch
          policy.complianceStandard: "{{ args.standard }}"
          cloud.account: "{{ args.account }}"
          cloud.type: "{{ args.cloud }}"
    result: {summary: "{{ body.summary }}", standards: "{{ body.complianceDetails }}"}
