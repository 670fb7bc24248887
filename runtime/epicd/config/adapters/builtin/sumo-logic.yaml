kind: Adapter
name: sumo-logic
product: Sumo Logic
description: Log search, and the insights, signals and entities of Cloud SIEM.
sources:
  - {name: SumoLogic/sumologic-python-sdk, revision: "2666313", files: [sumologic/sumologic.py, scripts/search-job-messages.py]}
  - {name: SumoLogic/sumologic-documentation, revision: "f1a3a19e", files: [docs/api/search-job.md]}
  - name: demisto/content
    revision: "01c85c0c"
    files: [Packs/SumoLogic_Cloud_SIEM/Integrations/SumoLogicCloudSIEM/SumoLogicCloudSIEM.py]
  - {name: rjury-sumo/sumologic-cse-python-sdk, revision: "dacc5df", files: [src/sumologiccse/sumologiccse.py]}
checked: >-
  Search jobs compared with the vendor's documentation, and with what its Python SDK sent to a loopback server, which
  adds two optional keys. Cloud SIEM requests compared with the source of two third-party clients. The sources do not
  show how a quote is escaped in either query language.
omitted:
  - Assigning and tagging an insight, which the sources do not show.
  - Match lists, threat intelligence, rules, monitors and collectors.
  - Finding the regional host by a redirect; give it as the url.

hosts:
  api: {description: "The API of your deployment, without /api, such as https://api.au.sumologic.com."}
credentials:
  access_id: {description: The access id., secret: false}
  access_key: {description: The access key.}
auth:
  - headers: {Authorization: "{{ basic(credentials.access_id, credentials.access_key) }}"}
errors:
  - {when: status >= 400, message: "{{ body.message }}"}
  - {when: body.errors, message: "{{ body.errors }}"}
test: {operation: search_logs, arguments: {text: epicd, since: 1m, limit: 1}}

operations:
  search_logs:
    description: Search the logs for messages that mention an IP address, host, user, file hash or any other text, newest first.
    effect: read
    parameters:
      text: {description: The word or phrase that the messages must hold.}
      hostname: {description: Only messages that this host logged., format: hostname}
      category: {description: Only messages of this source category.}
      since: &since {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 24h}
      until: &until {description: The latest time., format: date-time, default: now}
    steps:
      - id: job
        request: POST /api/v1/search/jobs
        json:
          query:
            $first:
              - $join: " "
                # A query can write, so nothing that could end the phrase or name a macro gets in.
                $of:
                  - _sourceHost={{ quoted(without(args.hostname, '"`')) }}
                  - _sourceCategory={{ quoted(without(args.category, '"`')) }}
                  - "{{ quoted(without(args.text, '\"`')) }}"
              - "*"
          <<: &times
            from: "{{ string(millis(moment(args.since))) }}"
            to: "{{ string(millis(moment(args.until))) }}"
            timeZone: UTC
      - &wait
        id: state
        request: GET /api/v1/search/jobs/{{ steps.job.body.id }}
        until: body.state in ["DONE GATHERING RESULTS", "FORCE PAUSED"]  # it pauses at about 100,000 messages
        errors:
          - {when: body.pendingErrors, message: "the search failed: {{ body.pendingErrors }}"}
          - {when: body.state == "CANCELLED", message: the search was cancelled}
          # Each warning is given once, in whichever poll comes next.
          - {when: body.pendingWarnings, message: "Sumo Logic warns: {{ body.pendingWarnings.join('; ') }}", means: partial}
          - {when: body.warning, message: "Sumo Logic warns: {{ body.warning }}", means: partial}
          - {when: body.state == "FORCE PAUSED", message: Sumo Logic paused the search before its end, means: partial}
      - &messages
        request: GET /api/v1/search/jobs/{{ steps.job.body.id }}/messages
        query: &page {offset: "{{ page.offset }}", limit: "{{ page.size }}"}
        items: body.messages
        each: "{{ row.map }}"
        total: steps.state.body.messageCount
        paging: {style: offset, size: 1000}
    cleanup: &discard
      - request: DELETE /api/v1/search/jobs/{{ steps.job.body.id }}

  run_query:
    description: Run a log query in the search language, with operators such as parse, where and count, and return its rows.
    effect: write  # the save operator writes lookup tables
    parameters:
      query: {description: The query., required: true}
      since: *since
      until: *until
    steps:
      - {id: job, request: POST /api/v1/search/jobs, json: {query: "{{ args.query }}", <<: *times}}
      - *wait
      # A count of no records does not tell an aggregate without rows from a plain search; this request does.
      - <<: *messages
        id: records
        request: GET /api/v1/search/jobs/{{ steps.job.body.id }}/records
        accept: [400]
        errors:
          - when: status == 400 && !text.contains("not.an.aggregation.query")
            message: "{{ body.message }}"
        items: body.?records
        total: "status == 400 ? 0 : steps.state.body.recordCount"
      - {<<: *messages, when: steps.records.status == 400}
    cleanup: *discard

  search_insights:
    description: Search Cloud SIEM insights, which are incidents made of related signals, by host, IP address, user, status or severity.
    effect: read
    parameters:
      hostname: &hostname {description: The name of the host., format: hostname}
      ip: &ip {description: An IP address.}
      user: &user {description: A user name.}
      status: {description: "Only insights in this state: new, inprogress, closed, or one of your own."}
      severity: {description: Only insights of this severity., enum: [LOW, MEDIUM, HIGH, CRITICAL]}
      since: {description: "The earliest time of creation, or how long ago, such as 24h.", format: date-time}
      filter: &filter {description: "A further filter in Cloud SIEM's own syntax, such as name:contains(\"login\")."}
    steps:
      - &objects
        request: GET /api/sec/v1/insights
        query:
          <<: *page
          q:
            $join: " "
            $of:
              - entity.hostname:{{ quoted(args.hostname) }}
              - entity.ip:{{ quoted(args.ip) }}
              - entity.username:{{ quoted(args.user) }}
              - status:{{ quoted(args.status) }}
              - severity:"{{ args.severity }}"
              - &created created:>={{ strftime(moment(args.since), "%Y-%m-%dT%H:%M:%S+00:00") }}
              - "{{ raw(args.filter) }}"
          exclude: signals.allRecords
        items: body.data.objects
        each:
          id: "{{ row.id }}"
          readableId: "{{ row.readableId }}"
          name: "{{ row.name }}"
          description: "{{ row.description }}"
          severity: "{{ row.severity }}"
          status: "{{ row.status }}"
          resolution: "{{ row.resolution }}"
          assignee: "{{ row.assignee }}"
          entity: "{{ row.entity }}"
          timestamp: "{{ row.timestamp }}"
        total: body.data.total
        paging: {style: offset, size: 20}

  get_insight:
    description: Get the details of one Cloud SIEM insight, with its signals and the analysts' comments.
    effect: read
    parameters:
      insight_id: &insight {description: The id of the insight., required: true}
    steps:
      - {id: insight, request: "GET /api/sec/v1/insights/{{ args.insight_id }}", query: {exclude: signals.allRecords}}
      - request: GET /api/sec/v1/insights/{{ args.insight_id }}/comments
    result: {insight: "{{ steps.insight.body.data }}", comments: "{{ body.data.comments }}"}

  search_signals:
    description: Search Cloud SIEM signals, which are the alerts that single detection rules raise.
    effect: read
    parameters:
      since: *since
      filter: *filter
    steps:
      - <<: *objects
        request: GET /api/sec/v1/signals
        query: {<<: *page, q: {$join: " ", $of: [*created, "{{ raw(args.filter) }}"]}}
        each:
          id: "{{ row.id }}"
          name: "{{ row.name }}"
          description: "{{ row.description }}"
          ruleId: "{{ row.ruleId }}"
          severity: "{{ row.severity }}"
          stage: "{{ row.stage }}"
          entity: "{{ row.entity }}"
          tags: "{{ row.tags }}"
          timestamp: "{{ row.timestamp }}"

  search_entities:
    description: Look up a host, IP address or user in Cloud SIEM, with its activity score, tags and inventory data.
    effect: read
    parameters:
      hostname: *hostname
      ip: *ip
      user: *user
    steps:
      - <<: *objects
        request: GET /api/sec/v1/entities
        query:
          <<: *page
          q:
            $join: " "
            $of: ["hostname:{{ quoted(args.hostname) }}", "ip:{{ quoted(args.ip) }}", "username:{{ quoted(args.user) }}"]
          expand: inventory
        each: "{{ row }}"

  update_insight_status:
    description: Close or reopen a Cloud SIEM insight, or mark it as in progress.
    effect: write
    parameters:
      insight_id: *insight
      status: {description: "The new state: new, inprogress, closed, or one of your own.", required: true}
      resolution: {description: "For closed: Resolved, False Positive, No Action or Duplicate."}
    steps:
      - request: PUT /api/sec/v1/insights/{{ args.insight_id }}/status
        json:
          status: "{{ args.status }}"
          resolution: {$if: args.status == "closed", $first: ["{{ args.resolution }}"]}
    result: {id: "{{ body.data.id }}", status: "{{ body.data.status }}", resolution: "{{ body.data.resolution }}"}

  add_insight_comment:
    description: Add a comment or investigation note to a Cloud SIEM insight.
    effect: write
    parameters:
      insight_id: *insight
      comment: {description: The text of the comment., required: true}
    steps:
      - request: POST /api/sec/v1/insights/{{ args.insight_id }}/comments
        json: {body: "{{ args.comment }}"}
    result: "{{ body.data }}"
