kind: Adapter
name: datadog-security
product: Datadog Security
description: Cloud SIEM, with security signals, detection rules and log search.
sources:
  - name: DataDog/datadog-api-client-python
    revision: "c0f3ccee6"
    files: [.generator/schemas/v2/openapi.yaml, tests/v2/cassettes/]
  - name: datadog-api-client
    revision: "2.62.0"
    files: [datadog_api_client/v2/api/security_monitoring_api.py, datadog_api_client/v2/model/]
checked: >-
  Each request's method, path, parameters and body validated against the vendor's OpenAPI file. It does not list the
  attributes that a query can name; those, and the fields of signals and rules, follow the SDK's recorded replies.
  Neither shows how a quote is escaped in a query.
omitted:
  - Misconfiguration and vulnerability findings, cases and incidents.
  - Creating and editing detection rules.

hosts:
  api: {description: The API of your Datadog site., default: "https://api.datadoghq.com"}
credentials:
  api_key: {description: An API key.}
  application_key: {description: An application key.}
auth:
  - headers: {DD-API-KEY: "{{ credentials.api_key }}", DD-APPLICATION-KEY: "{{ credentials.application_key }}"}
errors:
  - {when: body.errors, message: "{{ body.errors }}"}
  - {when: body.meta.status == "timeout", message: "the search ran out of time; narrow it"}
  - when: body.meta.warnings
    message: "Datadog warns: {{ body.meta.warnings.map(one, one.?detail.orValue(one.?title.orValue(json(one)))).join('; ') }}"
    means: partial
test: {operation: search_signals, arguments: {limit: 1}}

operations:
  search_signals:
    description: Search security signals, which are alerts and detections, newest first, by host, IP address, user, severity or state.
    effect: read
    parameters:
      hostname: &hostname {description: The name of the host., format: hostname}
      ip: {description: An IP address.}
      user: {description: The id or name of a user.}
      severity: {description: Only signals of this severity., enum: [info, low, medium, high, critical]}
      state: {description: Only signals in this triage state., enum: &states [open, under_review, archived]}
      query: &query {description: "Further terms in the search syntax, such as source:cloudtrail."}
      since: &since {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 24h}
      until: &until {description: The latest time., format: date-time}
    steps:
      - request: POST /api/v2/security_monitoring/signals/search
        json:
          filter:
            query:
              $join: " "
              $of:
                - host:{{ quoted(args.hostname) }}
                - "@network.ip.list:{{ quoted(args.ip) }}"
                - "@usr.id:{{ quoted(args.user) }}"
                - status:{{ args.severity }}
                - "@workflow.triage.state:{{ args.state }}"
                - ({{ raw(args.query) }})
            from: &from "{{ moment(args.since) }}"
            to: &to {$first: ["{{ moment(args.until) }}", "{{ now }}"]}
          sort: -timestamp
          page: &page {limit: "{{ page.size }}", cursor: "{{ page.cursor }}"}
        items: body.data
        each:
          id: "{{ row.id }}"
          timestamp: "{{ row.attributes.timestamp }}"
          title: "{{ row.attributes.attributes.title }}"
          severity: "{{ row.attributes.status }}"
          host: "{{ row.attributes.host }}"
          entities: "{{ row.attributes.attributes.entities }}"
          rule: "{{ row.attributes.attributes.workflow.rule }}"
          triage: "{{ row.attributes.attributes.workflow.triage }}"
          tags: "{{ row.attributes.tags }}"
        paging: &after {style: cursor, cursor: body.meta.page.after}

  get_signal:
    description: Get the details of one security signal or alert, with its rule, entities and sample events.
    effect: read
    parameters:
      signal_id: &signal {description: The id of the signal., required: true}
    steps:
      - request: GET /api/v2/security_monitoring/signals/{{ args.signal_id }}
    result: "{{ body.data }}"

  update_signal_state:
    description: Triage a security signal. Archive or close it with a reason such as false positive, put it under review, or reopen it.
    effect: write
    parameters:
      signal_id: *signal
      state: {description: The new state., enum: *states, required: true}
      reason:
        description: Why it is archived.
        enum: [none, false_positive, testing_or_maintenance, remediated, investigated_case_opened, true_positive_benign, true_positive_malicious, other]
      comment: {description: A comment to show on the archived signal.}
    steps:
      - request: PATCH /api/v2/security_monitoring/signals/{{ args.signal_id }}/state
        json:
          data:
            attributes: {state: "{{ args.state }}", archive_reason: "{{ args.reason }}", archive_comment: "{{ args.comment }}"}
    result: &data "{{ body.data }}"

  assign_signal:
    description: Assign a security signal to an analyst.
    effect: write
    parameters:
      signal_id: *signal
      assignee: {description: The e-mail address of the analyst., format: email, required: true}
    steps:
      # The filter also finds longer addresses that hold this one.
      - id: users
        effect: read
        request: GET /api/v2/users
        query: {filter: "{{ args.assignee }}", "page[size]": 100}
        errors:
          - when: status == 200 && !body.data.exists(one, one.attributes.email.lowerAscii() == args.assignee.lowerAscii())
            message: no user has that e-mail address
      - request: PATCH /api/v2/security_monitoring/signals/{{ args.signal_id }}/assignee
        json:
          data:
            attributes:
              assignee:
                uuid: "{{ steps.users.body.data.filter(one, one.attributes.email.lowerAscii() == args.assignee.lowerAscii())[0].id }}"
    result: *data

  search_logs:
    description: Search the logs of a host or a service, or for any text such as an IP address or a user, newest first.
    effect: read
    parameters:
      text: {description: The word or phrase that the messages must hold.}
      hostname: *hostname
      service: {description: The name of the service.}
      query: *query
      since: *since
      until: *until
    steps:
      - request: POST /api/v2/logs/events/search
        json:
          filter:
            query:
              $join: " "
              $of:
                - host:{{ quoted(args.hostname) }}
                - service:{{ quoted(args.service) }}
                - "{{ quoted(args.text) }}"
                - ({{ raw(args.query) }})
            from: *from
            to: *to
          sort: -timestamp
          page: *page
        items: body.data
        each: "{{ row.attributes }}"
        paging: *after

  list_detection_rules:
    description: List or search the security detection rules, and see which are enabled.
    effect: read
    parameters:
      query: {description: "A search over the rules, such as source:cloudtrail."}
    steps:
      - request: GET /api/v2/security_monitoring/rules
        query: {query: "{{ args.query }}", "page[size]": "{{ page.size }}", "page[number]": "{{ page.number }}"}
        items: body.data
        each:
          id: "{{ row.id }}"
          name: "{{ row.name }}"
          type: "{{ row.type }}"
          isEnabled: "{{ row.isEnabled }}"
          isDefault: "{{ row.isDefault }}"
          tags: "{{ row.tags }}"
        # No total: in the recorded reply, total_filtered_count is the length of the page.
        paging: {style: page}

  get_detection_rule:
    description: Get the definition of one detection rule, with its queries and thresholds.
    effect: read
    parameters:
      rule_id: {description: The id of the rule., required: true}
    steps:
      - request: GET /api/v2/security_monitoring/rules/{{ args.rule_id }}

  create_suppression:
    description: Suppress or mute noisy security signals that match a query, for some hours.
    effect: write
    parameters:
      name: {description: A name for the suppression., required: true}
      # Neither may be blank, which would narrow nothing.
      rule_query: {description: "Which detection rules it applies to, such as source:cloudtrail.", required: true, pattern: '^.*\S.*$'}
      signal_query: {description: "Which of their signals to suppress, such as env:staging.", required: true, pattern: '^.*\S.*$'}
      hours: {type: integer, description: How long it lasts., default: 24, minimum: 1, maximum: 87600}
      description: {description: Why they are suppressed.}
    steps:
      - request: POST /api/v2/security_monitoring/configuration/suppressions
        json:
          data:
            type: suppressions
            attributes:
              name: "{{ args.name }}"
              description: "{{ args.description }}"
              enabled: true
              rule_query: "{{ args.rule_query }}"
              suppression_query: "{{ args.signal_query }}"
              expiration_date: "{{ millis(now) + args.hours * 3600000 }}"
    result: *data
