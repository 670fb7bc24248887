kind: Adapter
name: logrhythm
product: LogRhythm
description: SIEM, with alarms, cases and log search.
sources:
  - name: LogRhythm-Tools/LogRhythm.Tools
    revision: "32e06c5"
    files:
      - src/Public/LogRhythm/Alarms/
      - src/Public/LogRhythm/Case/General/
      - src/Public/LogRhythm/Case/Evidence/
      - src/Public/LogRhythm/Search/
      - src/Public/LogRhythm/Admin/Hosts/Get-LrHosts.ps1
  - {name: demisto/content, revision: "07517c76", files: [Packs/LogRhythmRest/Integrations/LogRhythmRestV2/LogRhythmRestV2.py]}
checked: >-
  Requests compared with the source of two third-party clients; no document of the vendor's was read. They show a
  running search's state, but not the states in which it ends, which follow other public clients. They differ on whether
  alarms are filtered by a state's name or its number, which is sent here.
omitted:
  - More than 1,000 alarms or hosts, since the sources leave open whether offset counts rows or pages.
  - Filtering alarms by time, since the sources do not show what dateInserted selects.
  - SmartResponse actions, which the sources that were read do not show.
  - Lists, playbooks and identities.

hosts:
  api: {description: "The API gateway, such as https://logrhythm.example.com:8501."}
credentials:
  token: {description: The API token of a third-party application.}
auth:
  - headers: {Authorization: "Bearer {{ credentials.token }}"}
errors:
  - {when: body.statusCode >= 400, message: {$first: ["{{ body.responseMessage }}", "{{ body.message }}"]}}
  - {when: body.StatusCode >= 400, message: "{{ body.ResponseMessage }}"}
test: {operation: search_alarms, arguments: {limit: 1}}

operations:
  search_alarms:
    description: Search the alarms, or alerts, that the SIEM's rules have raised, newest first, by status, rule or entity.
    effect: read
    parameters:
      status:
        description: Only alarms in this state.
        enum: &states [New, Opened, Working, Escalated, Closed, Closed_FalseAlarm, Closed_Resolved, Closed_Unresolved, Closed_Reported, Closed_Monitor]
      rule: {description: The whole name of the alarm rule.}
      entity: {description: "The name of the entity, which is a site or a business unit."}
    steps:
      - request: GET /lr-alarm-api/alarms
        query:
          alarmStatus: >-
            {{ {"New": 0, "Opened": 1, "Working": 2, "Escalated": 3, "Closed": 4, "Closed_FalseAlarm": 5,
            "Closed_Resolved": 6, "Closed_Unresolved": 7, "Closed_Reported": 8, "Closed_Monitor": 9}[args.status] }}
          alarmRuleName: "{{ args.rule }}"
          entityName: "{{ args.entity }}"
          orderby: DateInserted
          dir: descending
          <<: &one_page {offset: 0, count: "{{ math.least(args.limit, 1000) }}"}
        items: body.alarmsSearchDetails
        more: size(body.alarmsSearchDetails) >= math.least(args.limit, 1000)

  get_alarm:
    description: Get the details of one alarm, with its risk score and the events that triggered it.
    effect: read
    parameters:
      alarm_id: &alarm {type: integer, description: The number of the alarm., required: true}
    steps:
      - {id: alarm, request: "GET /lr-alarm-api/alarms/{{ args.alarm_id }}"}
      - request: GET /lr-alarm-api/alarms/{{ args.alarm_id }}/events
    result: {alarm: "{{ steps.alarm.body.alarmDetails }}", events: "{{ body.alarmEventsDetails }}"}

  update_alarm:
    description: Close, escalate or reopen an alarm, or mark it as a false alarm.
    effect: write
    parameters:
      alarm_id: *alarm
      status: {description: The new state., enum: *states, required: true}
    steps:
      - request: PATCH /lr-alarm-api/alarms/{{ args.alarm_id }}
        json: {alarmStatus: "{{ args.status }}"}

  add_alarm_comment:
    description: Add a comment to an alarm.
    effect: write
    parameters:
      alarm_id: *alarm
      comment: {description: The text of the comment., required: true}
    steps:
      - request: POST /lr-alarm-api/alarms/{{ args.alarm_id }}/comment
        json: {alarmComment: "{{ args.comment }}"}

  search_logs:
    description: Search the logs for the activity of a host, IP address, user or file hash, newest first.
    effect: read
    parameters:
      hostname: {description: The origin or impacted host., format: hostname}
      ip: {description: The origin or impacted IP address.}
      user: {description: The origin or impacted user.}
      hash: {description: A file hash.}
      since: {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 24h}
      until: {description: The latest time., format: date-time, default: now}
    timeout: 6m
    steps:
      - id: task
        request: POST /lr-search-api/actions/search-task
        json:
          maxMsgsToQuery: "{{ args.limit }}"
          queryTimeout: 300
          queryRawLog: true
          queryEventManager: false
          searchMode: 3  # by date, descending
          dateCriteria: {useInsertedDate: false, dateMin: "{{ moment(args.since) }}", dateMax: "{{ moment(args.until) }}"}
          queryLogSources: []
          queryFilter:
            msgFilterType: 2
            isSavedFilter: false
            filterGroup:  # a group, all of whose items must match
              filterItemType: 1
              fieldOperator: 1
              filterMode: 1
              filterGroupOperator: 0
              filterItems:
                $first:
                  - - $if: has(args.hostname)
                      <<: &match {filterItemType: 0, fieldOperator: 0, filterMode: 1}
                      filterType: 23
                      values: [{filterType: 23, valueType: 4, value: {value: "{{ args.hostname.lowerAscii() }}", matchType: 0}}]
                    - $if: has(args.ip)
                      <<: *match
                      filterType: 17
                      values: [{filterType: 17, valueType: 5, value: "{{ args.ip }}"}]
                    - $if: has(args.user)
                      <<: *match
                      filterType: 43
                      values: [{filterType: 43, valueType: 4, value: {value: "{{ args.user.lowerAscii() }}", matchType: 0}}]
                    - $if: has(args.hash)
                      <<: *match
                      filterType: 138
                      values: [{filterType: 138, valueType: 4, value: {value: "{{ args.hash.lowerAscii() }}", matchType: 0}}]
                  - []
      - request: POST /lr-search-api/actions/search-result
        json:
          data:
            searchGuid: "{{ steps.task.body.TaskId }}"
            search: {sort: [], fields: []}
            paginator: {origin: 0, page_size: "{{ args.limit }}"}
        until: body.TaskStatus.startsWith("Completed")
        errors:
          - {when: body.TaskStatus.matches("Failed|Cancel"), message: "the search ended as {{ body.TaskStatus }}"}
          - when: body.TaskStatus.startsWith("Completed") && body.TaskStatus.matches("Partial|Max")
            message: the search ended as "{{ body.TaskStatus }}"
            means: partial
        items: body.?Items

  search_hosts:
    description: Look up a known host by name, with its entity, risk level, zone and operating system.
    effect: read
    parameters:
      hostname: {description: The name of the host., format: hostname}
    steps:
      - request: GET /lr-admin-api/hosts/
        query: {name: "{{ args.hostname }}", <<: *one_page}
        items: body
        # A host's record can also hold the account with which its event log is collected.
        each:
          id: "{{ row.id }}"
          name: "{{ row.name }}"
          entity: "{{ row.entity }}"
          shortDesc: "{{ row.shortDesc }}"
          riskLevel: "{{ row.riskLevel }}"
          threatLevel: "{{ row.threatLevel }}"
          hostZone: "{{ row.hostZone }}"
          os: "{{ row.os }}"
          recordStatusName: "{{ row.recordStatusName }}"
          hostIdentifiers: "{{ row.hostIdentifiers }}"
        more: size(body) >= math.least(args.limit, 1000)

  search_cases:
    description: Search investigation cases and incidents, newest first, by text, status, priority or time.
    effect: read
    parameters:
      text: {description: Text that the case must hold.}
      status: {description: Only cases in this state., enum: &stages [Created, Completed, Incident, Mitigated, Resolved]}
      priority: {type: integer, description: Only cases of this priority., minimum: 1, maximum: 5}
      since: {description: "The earliest time of creation, or how long ago, such as 24h.", format: date-time}
    steps:
      - request: GET /lr-case-api/cases/
        query:
          text: "{{ args.text }}"
          statusNumber: &stage '{{ {"Created": 1, "Completed": 2, "Incident": 3, "Mitigated": 4, "Resolved": 5}[args.status] }}'
          priority: "{{ args.priority }}"
        headers:
          offset: "{{ page.offset }}"
          count: "{{ page.size }}"
          orderBy: dateCreated
          direction: desc
          createdAfter: "{{ moment(args.since) }}"
        items: body
        paging: {style: offset}

  get_case:
    description: Get the details of one case, with its evidence, such as alarms and notes.
    effect: read
    parameters:
      case_id: &case {description: The number or the id of the case., required: true}
    steps:
      - {id: case, request: "GET /lr-case-api/cases/{{ args.case_id }}/"}
      - request: GET /lr-case-api/cases/{{ args.case_id }}/evidence
    result: {case: "{{ steps.case.body }}", evidence: "{{ body }}"}

  create_case:
    description: Open a new investigation case, with alarms as its evidence.
    effect: write
    parameters:
      name: {description: The name of the case., required: true}
      priority: {type: integer, description: Its priority., default: 3, minimum: 1, maximum: 5}
      summary: {description: What it is about.}
      alarm_ids: {type: array, of: integer, description: The numbers of alarms to attach.}
    steps:
      - id: case
        request: POST /lr-case-api/cases/
        json: {name: "{{ args.name }}", priority: "{{ args.priority }}", summary: "{{ args.summary }}"}
      - when: args.alarm_ids
        request: POST /lr-case-api/cases/{{ steps.case.body.id }}/evidence/alarms/
        json: {alarmNumbers: "{{ args.alarm_ids }}"}
    result: "{{ steps.case.body }}"

  update_case_status:
    description: Close a case, raise it to an incident, or mark the incident as mitigated or resolved.
    effect: write
    parameters:
      case_id: *case
      status:
        description: "The new state. It moves one place at a time along Completed, Created, Incident, Mitigated, Resolved."
        enum: *stages
        required: true
    steps:
      - request: PUT /lr-case-api/cases/{{ args.case_id }}/actions/changeStatus/
        json: {statusNumber: *stage}

  add_case_note:
    description: Add an investigation note to a case.
    effect: write
    parameters:
      case_id: *case
      note: {description: The text of the note., required: true}
    steps:
      - request: POST /lr-case-api/cases/{{ args.case_id }}/evidence/note/
        json: {text: "{{ args.note }}"}
