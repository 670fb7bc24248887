kind: Adapter
name: trend-vision-one
product: Trend Micro Vision One
description: Extended detection and response for endpoints, e-mail and accounts.
sources:
  - name: trendmicro/tm-v1-pytv1
    revision: "53deee9"
    files:
      - src/pytmv1/core.py
      - src/pytmv1/utils.py
      - src/pytmv1/api/account.py
      - src/pytmv1/api/alert.py
      - src/pytmv1/api/email.py
      - src/pytmv1/api/endpoint.py
      - src/pytmv1/api/note.py
      - src/pytmv1/api/object.py
      - src/pytmv1/model/common.py
      - src/pytmv1/model/enum.py
      - src/pytmv1/model/request.py
  - name: trendmicro/vision-one-mcp-server
    revision: "720730a"
    files: [internal/v1mcp/tooldescriptions/descriptions.go]
checked: >-
  Requests compared with what the vendor's SDK, pytmv1 0.11.0, sends to a loopback server. Alert filters are from its MCP
  server. Neither shows what isolating or restoring does when two endpoints share a name.
  Only read: unblocking, restoring a message and enabling an account.
omitted:
  - The sandbox, custom scripts, and collecting files, with the password of a collected file.
  - Quarantining a message without naming its mailbox, since the sources do not show how far that reaches.
  - Quotation marks inside a filter's value, for which the sources show no escape.

hosts:
  api: {description: "The API of your region, such as https://api.eu.xdr.trendmicro.com.", default: "https://api.xdr.trendmicro.com"}
credentials:
  token: {description: An API key.}
auth:
  - headers: {Authorization: "Bearer {{ credentials.token }}"}
errors:
  - {when: status >= 400 && has(body.error), message: "{{ body.error.message }}"}
  # Each response action sends one item, so a bad one means that nothing was done.
  - {when: "status == 207 && body[0].status >= 500", message: &refusal "{{ body[0].body.error.message }}", means: unknown}
  - {when: "status == 207 && body[0].status >= 400", message: *refusal}
test: {operation: search_alerts, arguments: {limit: 1}}

operations:
  search_alerts:
    description: Search Workbench alerts, newest first, by affected host or user, indicator, severity, status or time.
    effect: read
    parameters:
      hostname: &hostname {description: The name of the endpoint., format: hostname}
      user: {description: "The name of an affected account, or a part of it."}
      indicator: {description: "An indicator in the alert, such as an IP address, a domain or a hash."}
      severity: {description: Only alerts of this severity., enum: [critical, high, medium, low]}
      status: {description: Only alerts in this state., enum: &states [Open, In Progress, Closed]}
      since: {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 7d}
    steps:
      - request: GET /v3.0/workbench/alerts
        query: {startDateTime: "{{ moment(args.since) }}", orderBy: createdDateTime desc}
        headers:
          TMV1-Filter:
            $join: " and "
            $of:
              - contains(impactScopeEntityValue,'{{ without(args.hostname, "'") }}')
              - contains(impactScopeEntityValue,'{{ without(args.user, "'") }}')
              - indicatorValue eq '{{ without(args.indicator, "'") }}'
              - severity eq '{{ args.severity }}'
              - status eq '{{ args.status }}'
        items: body.items
        total: body.totalCount
        paging: &by_link {style: link, link: body.nextLink}

  get_alert:
    description: Get the details of one Workbench alert, such as its matched rules, indicators and impact scope.
    effect: read
    parameters:
      alert_id: &alert {description: The id of the alert., required: true}
    steps:
      - request: GET /v3.0/workbench/alerts/{{ args.alert_id }}

  update_alert:
    description: Close or reopen a Workbench alert, and record it as a true or false positive.
    effect: write
    parameters:
      alert_id: *alert
      status: {description: The new state., enum: *states, required: true}
      finding:
        description: The result of the investigation.
        enum: [No Findings, Noteworthy, True Positive, False Positive, Benign True Positive]
    steps:
      - {id: alert, effect: read, request: "GET /v3.0/workbench/alerts/{{ args.alert_id }}"}
      - request: PATCH /v3.0/workbench/alerts/{{ args.alert_id }}
        headers:
          If-Match: '"{{ steps.alert.headers.etag.replace(''"'', '''') }}"'
        json: {status: "{{ args.status }}", investigationResult: "{{ args.finding }}"}

  add_alert_note:
    description: Add an analyst's note or comment to a Workbench alert.
    effect: write
    parameters:
      alert_id: *alert
      note: {description: The text of the note., required: true}
    steps:
      - request: POST /v3.0/workbench/alerts/{{ args.alert_id }}/notes
        json: {content: "{{ args.note }}"}

  search_endpoints:
    description: Look up an endpoint by its host name or IP address, with its agent, system and logged-in accounts.
    effect: read
    parameters:
      hostname: {<<: *hostname, description: "The name of the endpoint. Give this, ip or both."}
      ip: {description: An IP address of the endpoint., format: ipv4}
    steps:
      - request: GET /v3.0/eiqs/endpoints
        headers:
          TMV1-Query:
            $join: " and "
            $of:
              - endpointName eq '{{ without(args.hostname, "'") }}'
              - ip eq '{{ without(args.ip, "'") }}'
        items: body.items
        paging: *by_link

  search_endpoint_activity:
    description: Hunt through endpoint telemetry for process, file and network events, by host, user, file hash or IP address.
    effect: read
    parameters:
      hostname: {<<: *hostname, description: The name of the endpoint. Give at least one of the filters.}
      user: {description: The account that was logged in.}
      hash: {description: The SHA-1 hash of the program that ran., pattern: "^[0-9a-fA-F]{40}$"}
      ip: {description: The address that was connected to., format: ipv4}
      query: {description: 'A further query in the Search app''s syntax, such as dpt:"443".'}
      since: {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 24h}
    steps:
      - request: GET /v3.0/search/endpointActivities
        query: {startDateTime: "{{ moment(args.since) }}", top: 500, mode: default}
        headers:
          TMV1-Query:
            $join: " and "
            $of:
              - endpointHostName:"{{ without(args.hostname, '"') }}"
              - logonUser:"{{ without(args.user, '"') }}"
              - processFileHashSha1:"{{ args.hash }}"
              - dst:"{{ without(args.ip, '"') }}"
              - ({{ raw(args.query) }})
        errors:
          - when: body.progressRate < 100 && size(body.?nextLink.orValue("")) == 0
            message: Vision One had searched only {{ body.progressRate }}% of the data
            means: partial
        items: body.items
        paging: *by_link

  isolate_endpoint:
    description: Isolate an endpoint from the network. It starts a response task.
    effect: write
    undo: {call: restore_endpoint, with: {hostname: "{{ args.hostname }}"}}
    parameters: &endpoint
      hostname: {<<: *hostname, required: true, pattern: '^[^\s*]+$'}
      reason: &reason {description: "The reason, which describes the task."}
    steps:
      - request: POST /v3.0/response/endpoints/isolate
        json: &that_endpoint [{endpointName: "{{ args.hostname }}", description: "{{ args.reason }}"}]
    result: &task
      status: "{{ body[0].status }}"
      task_id: "{{ body[0].headers.filter(one, one.name == 'Operation-Location')[0].value.split('/tasks/')[1] }}"

  restore_endpoint:
    description: Release an endpoint from isolation, so that it can use the network again. It starts a response task.
    effect: write
    undo: {call: isolate_endpoint, with: {hostname: "{{ args.hostname }}"}}
    parameters: *endpoint
    steps:
      - request: POST /v3.0/response/endpoints/restore
        json: *that_endpoint
    result: *task

  block_indicator:
    description: Block an IP address, domain, URL, file hash or e-mail sender, by adding it to the suspicious objects.
    effect: write
    undo: {call: unblock_indicator, with: {type: "{{ args.type }}", value: "{{ args.value }}"}}
    parameters: &indicator
      type: {description: The kind of indicator., required: true, enum: [ip, domain, url, fileSha1, fileSha256, senderMailAddress]}
      value: {description: The indicator., required: true, pattern: "^\\S+$"}
      reason: *reason
    steps:
      - request: POST /v3.0/response/suspiciousObjects
        json: &that_indicator ["{{ merge({args.type: args.value}, has(args.reason) ? {'description': args.reason} : {}) }}"]
    result: *task

  unblock_indicator:
    description: Unblock an IP address, domain, URL, file hash or e-mail sender, by removing it from the suspicious objects.
    effect: write
    parameters: *indicator
    steps:
      - request: POST /v3.0/response/suspiciousObjects/delete
        json: *that_indicator
    result: *task

  quarantine_email:
    description: Move a phishing or malicious e-mail message from a mailbox to quarantine. It starts a response task.
    effect: write
    undo: {call: restore_email, with: {message_id: "{{ args.message_id }}", mailbox: "{{ args.mailbox }}"}}
    parameters: &email
      message_id: {description: The Message-ID of the e-mail., required: true, pattern: "^\\S+$"}
      mailbox: {description: The address of the mailbox that holds it., format: email, required: true, pattern: '^[^\s*]+$'}
      reason: *reason
    steps:
      - request: POST /v3.0/response/emails/quarantine
        json: &that_email [{messageId: "{{ args.message_id }}", mailBox: "{{ args.mailbox }}", description: "{{ args.reason }}"}]
    result: *task

  restore_email:
    description: Restore a quarantined e-mail message to its mailbox. It starts a response task.
    effect: write
    parameters: *email
    steps:
      - request: POST /v3.0/response/emails/restore
        json: *that_email
    result: *task

  disable_account:
    description: Disable a compromised user's account in the directory. It starts a response task.
    effect: write
    undo: {call: enable_account, with: {user: "{{ args.user }}"}}
    parameters: &account
      user: {description: The name of the account., required: true, pattern: '^[^*]+$'}
      reason: *reason
    steps:
      - request: POST /v3.0/response/domainAccounts/disable
        json: &that_account [{accountName: "{{ args.user }}", description: "{{ args.reason }}"}]
    result: *task

  enable_account:
    description: Enable a user's account in the directory again after it was disabled. It starts a response task.
    effect: write
    undo: {call: disable_account, with: {user: "{{ args.user }}"}}
    parameters: *account
    steps:
      - request: POST /v3.0/response/domainAccounts/enable
        json: *that_account
    result: *task

  get_task:
    description: Check whether a response task, such as an isolation, has succeeded, has failed or waits for approval.
    effect: read
    parameters:
      task_id: {description: The id of the task., required: true}
    steps:
      - request: GET /v3.0/response/tasks/{{ args.task_id }}
    result:
      id: "{{ body.id }}"
      action: "{{ body.action }}"
      status: "{{ body.status }}"
      description: "{{ body.description }}"
      account: "{{ body.account }}"
      error: "{{ body.error }}"
