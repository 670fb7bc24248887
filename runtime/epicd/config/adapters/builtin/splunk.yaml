kind: Adapter
name: splunk
product: Splunk
description: SIEM and log search.
sources:
  - {name: splunk/splunk-sdk-python, revision: "10b6ca0", files: [splunklib/binding.py, splunklib/client.py, splunklib/results.py]}
  - {name: splunk/splunk-sdk-javascript, revision: "4130513a", files: [lib/context.js, lib/http.js, lib/service.js]}
  - {name: splunk-soar-connectors/splunk, revision: "3444635", files: [README.md, src/actions/update_event.py]}
checked: >-
  Run on loopback: Python SDK 2.1.1 (all but update_notable_event, read in the SOAR connector) and JavaScript SDK 2.0.2
  (sign-in, saved-search fetch and dispatch). Python's also uses XML and namespaced paths. No Splunk has parsed the SPL
  of search_events: sources show its filters and head, not its backslash escapes. Saved searches' trigger and action
  field names are unconfirmed. The Python SDK's tests name isFinalized and isZombie.
omitted:
  - A listing of notable events, for which the sources show no route; search_events finds them by their index.
  - The settings of a saved search's alert actions, which can hold a password or a token.
  - The first search API, which Splunk had before search/v2.

hosts:
  api: {description: "The management port, such as https://splunk.example.com:8089."}
credentials:
  token: {description: An authentication token.}
  username: {description: "With password, in place of token.", secret: false}
  password: {description: The user's password.}
auth:
  - headers: {Authorization: "Bearer {{ credentials.token }}"}
  - login:
      - request: POST /services/auth/login
        query: {output_mode: json}
        form: {username: "{{ credentials.username }}", password: "{{ credentials.password }}"}
        keep: {key: body.sessionKey}
    headers: {Authorization: "Splunk {{ session.key }}"}
query: {output_mode: json}
errors:
  - when: body.messages.exists(one, one.type == "FATAL" || (status >= 400 && has(one.text)))
    message: "{{ body.messages.map(one, one.text).join('; ') }}"
  - when: body.messages.exists(one, one.type in ["WARN", "ERROR"])
    message: "Splunk says: {{ body.messages.filter(one, one.type in ['WARN', 'ERROR']).map(one, one.text).join('; ') }}"
    means: partial
  - {when: body.preview, message: Splunk gave only a preview of the results, means: partial}
test: {operation: list_indexes, arguments: {limit: 1}}

operations:
  search_events:
    description: Search the logs for events that mention an IP address, host, user, file hash or any other text.
    effect: read
    parameters:
      text: {description: The word or phrase that the events must hold.}
      index: {description: The index to search., default: "*"}
      sourcetype: {description: Only events of this source type.}
      host: {description: Only events that this host logged., format: hostname}
      since: &since {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 24h}
      until: &until {description: The latest time., format: date-time}
    steps:
      - id: job
        request: POST /services/search/v2/jobs
        form:
          search:
            $join: " "
            $of:
              # A macro between backticks could expand to a command that writes.
              - search index={{ quoted(without(args.index, "`")) }}
              - sourcetype={{ quoted(without(args.sourcetype, "`")) }}
              - host={{ quoted(without(args.host, "`")) }}
              - '{{ quoted(without(args.text, "`")) }}'
              - "| head {{ args.limit + 1 }}"
          earliest_time: &earliest "{{ int(moment(args.since)) }}"
          latest_time: &latest "{{ int(moment(args.until)) }}"
      - &wait
        id: state
        request: GET /services/search/v2/jobs/{{ steps.job.body.sid }}
        until: body.entry[0].content.isDone
        errors:
          - {when: "body.entry[0].content.isFailed", message: "the search failed: {{ body.entry[0].content.messages }}"}
          - {when: "body.entry[0].content.isZombie", message: the process that ran the search has died}
          # A job's messages are a list, or a map by their kind. Those of a job that still waits in the queue do not count.
          - when: >-
              cel.bind(job, body.entry[0].content, job.isDone && (job.isFinalized == true
              || json(job.messages).matches('"type":"(WARN|ERROR)"|"(warn|error)":\\["')))
            message:
              $join: ". "
              $of:
                - {$if: "body.entry[0].content.isFinalized", $first: [the search was finalized before it had finished]}
                - $if: body.entry[0].content.messages
                  $first:
                    - >-
                      Splunk says: {{ cel.bind(all, body.entry[0].content.messages, type(all) == map ? values(all).flatten()
                      : all.filter(one, one.type != "DEBUG").map(one, one.text)).join("; ") }}
            means: partial
      - &results
        request: POST /services/search/v2/jobs/{{ steps.job.body.sid }}/results
        form: {count: "{{ page.size }}", offset: "{{ page.offset }}", segmentation: none}
        items: body.?results
        # By default a job keeps no more than 10,000 results.
        more: cel.bind(count, int(steps.state.body.entry[0].content.resultCount), page.offset + size(body.?results.orValue([])) < count || count >= 10000)
        paging: {style: offset, size: 1000}
    cleanup: &cancel
      - request: POST /services/search/v2/jobs/{{ steps.job.body.sid }}/control
        form: {action: cancel}

  run_query:
    description: Run a query written in SPL, with any pipeline such as stats, top or timechart, and return its rows.
    effect: write  # SPL can delete events, write lookups and send mail
    parameters:
      query: {description: The SPL query., required: true}
      since: *since
      until: *until
    steps:
      - id: job
        request: POST /services/search/v2/jobs
        form:
          search: '{{ args.query.matches(r"^\s*(\||search\s)") ? raw(args.query) : "search " + raw(args.query) }}'
          earliest_time: *earliest
          latest_time: *latest
      - *wait
      - *results
    cleanup: *cancel

  list_fired_alerts:
    description: List the alerts that have triggered recently, and how often each has fired.
    effect: read
    steps:
      - &collection
        request: GET /services/alerts/fired_alerts
        query: {count: "{{ page.size }}", offset: "{{ page.offset }}"}
        items: body.entry
        each: '{{ merge({"name": row.name}, row.content) }}'
        total: body.paging.total
        paging: {style: offset}

  list_saved_searches:
    description: List the saved searches, reports and detection rules, with their queries and schedules.
    effect: read
    steps:
      - <<: *collection
        request: GET /services/saved/searches
        each:
          name: "{{ row.name }}"
          description: "{{ row.content.description }}"
          search: "{{ row.content.search }}"
          cron_schedule: "{{ row.content.cron_schedule }}"
          disabled: "{{ row.content.disabled }}"

  get_saved_search:
    description: Get the definition of one saved search or detection rule, with the names of its alert actions.
    effect: read
    parameters:
      name: &saved {description: The name of the saved search., required: true}
    steps:
      - request: GET /services/saved/searches/{{ args.name }}
    result:
      name: "{{ body.entry[0].name }}"
      description: "{{ body.entry[0].content.description }}"
      search: "{{ body.entry[0].content.search }}"
      disabled: "{{ body.entry[0].content.disabled }}"
      is_scheduled: "{{ body.entry[0].content.is_scheduled }}"
      cron_schedule: "{{ body.entry[0].content.cron_schedule }}"
      earliest_time: "{{ body.entry[0].content['dispatch.earliest_time'] }}"
      latest_time: "{{ body.entry[0].content['dispatch.latest_time'] }}"
      alert_type: "{{ body.entry[0].content.alert_type }}"
      alert_comparator: "{{ body.entry[0].content.alert_comparator }}"
      alert_threshold: "{{ body.entry[0].content.alert_threshold }}"
      alert_condition: "{{ body.entry[0].content.alert_condition }}"
      actions: "{{ body.entry[0].content.actions }}"

  run_saved_search:
    description: Run a saved search or report now, and return its results.
    effect: write  # it runs whatever SPL was saved
    parameters:
      name: *saved
    steps:
      - id: job
        request: POST /services/saved/searches/{{ args.name }}/dispatch
      - *wait
      - *results
    cleanup: *cancel

  list_indexes:
    description: List the indexes that hold logs, with the number of events in each.
    effect: read
    steps:
      - <<: *collection
        request: GET /services/data/indexes
        each: {name: "{{ row.name }}", events: "{{ row.content.totalEventCount }}", disabled: "{{ row.content.disabled }}"}

  update_notable_event:
    description: Change the status, urgency or owner of a notable event in Enterprise Security, or comment on it.
    effect: write
    parameters:
      event_id: {description: The id of the notable event., required: true, pattern: '^[^\s,]+$'}
      status: {type: integer, description: The number of the new status.}
      urgency: {description: The new urgency., enum: [informational, low, medium, high, critical]}
      owner: {description: The user to assign it to.}
      comment: {description: A comment to add.}
    steps:
      - request: POST /services/notable_update
        form:
          ruleUIDs: "{{ args.event_id }}"
          status: "{{ args.status }}"
          urgency: "{{ args.urgency }}"
          newOwner: "{{ args.owner }}"
          comment: "{{ args.comment }}"
        errors:
          - {when: body.success == false, message: "{{ body.message }}"}
