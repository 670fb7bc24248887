kind: Adapter
name: microsoft-sentinel
product: Microsoft Sentinel
description: Cloud SIEM on Azure, with incidents and KQL log search.
sources:
  - name: Azure/azure-rest-api-specs
    revision: "60dfcd82"
    files: [specification/securityinsights/resource-manager/Microsoft.SecurityInsights/stable/2024-09-01/Incidents.json]
  - {name: splunk-soar-connectors/mssentinel, revision: "f9fff35", files: [mssentinel_consts.py, mssentinel_connector.py]}
  - {name: MicrosoftDocs/azure-docs, revision: "00d6dc90", files: [articles/sentinel/security-alert-schema.md]}
  - {name: azure-mgmt-securityinsight, revision: "2.0.0b2", files: [azure/mgmt/securityinsight/operations/]}
  - {name: azure-monitor-query, revision: "2.0.0", files: [azure/monitor/query/_helpers.py]}
checked: >-
  Incident requests read against the vendor's Swagger file, and compared with what its Python SDK, set to this API
  version, sent to a loopback server. Sign-in and KQL requests compared with a SOAR connector's source. Unconfirmed:
  which properties can be filtered or sorted on, and search_alerts' KQL beyond its table and columns.
omitted:
  - Analytics rules, watchlists, threat indicators, bookmarks and playbooks, whose specifications were not read.
  - Creating and deleting incidents.

hosts:
  api: {description: Azure Resource Manager., default: "https://management.azure.com"}
  logs: {description: The Log Analytics query API., default: "https://api.loganalytics.io"}
  login: {description: Gives out tokens., default: "https://login.microsoftonline.com"}
settings:
  tenant_id: {description: The id of the Entra tenant.}
  subscription_id: {description: The id of the subscription that holds the workspace.}
  resource_group: {description: The resource group of the workspace.}
  workspace_name: {description: The name of the Log Analytics workspace.}
  workspace_id: {description: "The id of that workspace, a GUID."}
  api_scope: {description: "The scope of the token for incidents; change it for a national cloud.", default: "https://management.azure.com/.default"}
  logs_resource: {description: "The resource of the token for logs; change it for a national cloud.", default: "https://api.loganalytics.io"}
credentials:
  client_id: {description: The id of the app registration., secret: false}
  client_secret: {description: Its client secret.}
auth:
  - hosts: [api]
    oauth2: {host: login, path: "/{{ settings.tenant_id }}/oauth2/v2.0/token", form: {scope: "{{ settings.api_scope }}"}}
  - hosts: [logs]
    oauth2: {host: login, path: "/{{ settings.tenant_id }}/oauth2/token", form: {resource: "{{ settings.logs_resource }}"}}
errors:
  - {when: body.error.code == "InvalidTokenError", means: expired}
  # A query that gave only a part of its rows also has this, under status 200.
  - when: body.error.message
    message:
      $join: ": "
      $of:
        - "{{ body.error.message }}"
        - "{{ body.error.details[0].message }}"
        - "{{ body.error.innererror.message }}"
        - "{{ body.error.innererror.innererror.message }}"
test: {operation: search_incidents, arguments: {limit: 1}}

operations:
  search_incidents:
    description: Search the SIEM's incidents, newest first, by status, severity, number or time.
    effect: read
    parameters:
      status: {description: Only incidents in this state., enum: &states [New, Active, Closed]}
      severity: {description: Only incidents of this severity., enum: &severities [High, Medium, Low, Informational]}
      number: {type: integer, description: The incident's number as the portal shows it.}
      since: {description: "The earliest time of creation, or how long ago, such as 24h.", format: date-time}
      filter: {description: A further filter in OData.}
    steps:
      - request: GET /subscriptions/{{ settings.subscription_id }}/resourceGroups/{{ settings.resource_group }}/providers/Microsoft.OperationalInsights/workspaces/{{ settings.workspace_name }}/providers/Microsoft.SecurityInsights/incidents
        query:
          <<: &version {api-version: "2024-09-01"}
          $filter:
            $join: " and "
            $of:
              - properties/status eq '{{ args.status }}'
              - properties/severity eq '{{ args.severity }}'
              - properties/incidentNumber eq {{ args.number }}
              - properties/createdTimeUtc ge {{ moment(args.since) }}
              - ({{ raw(args.filter) }})
          $orderby: properties/createdTimeUtc desc
          $top: "{{ page.size }}"
        items: body.value
        each: '{{ merge({"incident_id": row.name}, row.properties) }}'
        paging: &linked {style: link, link: body.nextLink}

  get_incident:
    description: Get the details of one incident, with its owner, tactics, tags and classification.
    effect: read
    parameters:
      incident_id: &incident {description: "The incident_id from search_incidents, not the number.", required: true}
    steps:
      - request: &get GET /subscriptions/{{ settings.subscription_id }}/resourceGroups/{{ settings.resource_group }}/providers/Microsoft.OperationalInsights/workspaces/{{ settings.workspace_name }}/providers/Microsoft.SecurityInsights/incidents/{{ args.incident_id }}
        query: *version
    result: &details '{{ merge({"incident_id": body.name}, body.properties) }}'

  list_incident_alerts:
    description: List the alerts that make up an incident.
    effect: read
    parameters:
      incident_id: *incident
    steps:
      - request: POST /subscriptions/{{ settings.subscription_id }}/resourceGroups/{{ settings.resource_group }}/providers/Microsoft.OperationalInsights/workspaces/{{ settings.workspace_name }}/providers/Microsoft.SecurityInsights/incidents/{{ args.incident_id }}/alerts
        query: *version
        items: body.value
        each: "{{ row.properties }}"

  list_incident_entities:
    description: List the entities involved in an incident, such as accounts, hosts, IP addresses, files and URLs.
    effect: read
    parameters:
      incident_id: *incident
    steps:
      - request: POST /subscriptions/{{ settings.subscription_id }}/resourceGroups/{{ settings.resource_group }}/providers/Microsoft.OperationalInsights/workspaces/{{ settings.workspace_name }}/providers/Microsoft.SecurityInsights/incidents/{{ args.incident_id }}/entities
        query: *version
        items: body.?entities
        each: {kind: "{{ row.kind }}", properties: "{{ row.properties }}"}

  list_incident_comments:
    description: List the comments that analysts have left on an incident.
    effect: read
    parameters:
      incident_id: *incident
    steps:
      - request: GET /subscriptions/{{ settings.subscription_id }}/resourceGroups/{{ settings.resource_group }}/providers/Microsoft.OperationalInsights/workspaces/{{ settings.workspace_name }}/providers/Microsoft.SecurityInsights/incidents/{{ args.incident_id }}/comments
        query: *version
        items: body.value
        each: '{{ merge({"comment_id": row.name}, row.properties) }}'
        paging: *linked

  search_alerts:
    description: Search the security alerts that involve a host, IP address, user or file hash, newest first.
    effect: read
    parameters:
      hostname: {description: The name of the host., format: hostname}
      ip: {description: An IP address.}
      user: {description: A user name or e-mail address.}
      hash: {description: A file hash.}
      since: {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 7d}
      until: &until {description: The latest time., format: date-time, default: now}
    steps:
      - &query
        id: query
        host: logs
        request: POST /v1/workspaces/{{ settings.workspace_id }}/query
        json:
          query:
            $join: " | "
            $of:
              - SecurityAlert
              # An entity holds the name of a host or an account apart from its domain.
              - where Entities has {{ quoted(args.hostname.split(".")[0]) }}
              - where Entities has {{ quoted(args.ip) }}
              - where Entities has {{ quoted(args.user.substring(args.user.indexOf("\\") + 1).split("@")[0]) }}
              - where Entities has {{ quoted(args.hash) }}
              - top {{ args.limit + 1 }} by TimeGenerated desc
              - project TimeGenerated, SystemAlertId, AlertName, AlertSeverity, Status, ProductName, Tactics, Description, Entities
          timespan: &timespan "{{ moment(args.since) }}/{{ moment(args.until) }}"
        errors:
          - when: "!has(body.error) && size(body.tables) > 1"
            message: the query gave {{ size(body.tables) }} tables, and this is the first
            means: partial
        items: body.tables[0].rows
    # Not `each`, which would read the whole reply again for every row.
    result: &rows "{{ cel.bind(names, body.tables[0].columns.map(one, one.name), steps.query.items.map(one, record(names, one))) }}"

  search_with_kql:
    description: Hunt through the logs of the Log Analytics workspace with a query written in KQL (Kusto), and return its rows.
    effect: read
    parameters:
      query: {description: The KQL query., required: true}
      since: {description: "The earliest time, or how long ago. It also bounds any time range in the query.", format: date-time, default: 24h}
      until: *until
    steps:
      - <<: *query
        json: {query: "{{ args.query }}", timespan: *timespan, maxRows: "{{ args.limit + 1 }}"}
    result: *rows

  update_incident:
    description: Close and classify, reopen, assign or tag an incident, or change its severity.
    effect: write
    parameters:
      incident_id: *incident
      status: {description: The new state., enum: *states}
      severity: {description: The new severity., enum: *severities}
      assignee: {description: The user principal name of the new owner., format: email}
      tag: {description: A tag to add.}
      classification: {description: The verdict with which to close it., enum: [Undetermined, TruePositive, BenignPositive, FalsePositive]}
      reason: {description: The reason for that verdict., enum: [SuspiciousActivity, SuspiciousButExpected, IncorrectAlertLogic, InaccurateData]}
      closing_comment: {description: Why it is closed.}
    steps:
      - id: old
        effect: read
        request: *get
        query: *version
        errors:
          - when: >-
              status == 200 && args.?status.orValue(body.properties.status) != "Closed"
              && (has(args.classification) || has(args.reason) || has(args.closing_comment))
            message: only a closed incident has a classification, a reason or a closing comment; also give the status Closed
      # A PUT replaces the incident, so each property that can be written is carried over.
      - request: PUT /subscriptions/{{ settings.subscription_id }}/resourceGroups/{{ settings.resource_group }}/providers/Microsoft.OperationalInsights/workspaces/{{ settings.workspace_name }}/providers/Microsoft.SecurityInsights/incidents/{{ args.incident_id }}
        query: *version
        json:
          etag: "{{ steps.old.body.?etag }}"
          properties:
            title: "{{ steps.old.body.properties.title }}"
            description: "{{ steps.old.body.properties.?description }}"
            firstActivityTimeUtc: "{{ steps.old.body.properties.?firstActivityTimeUtc }}"
            lastActivityTimeUtc: "{{ steps.old.body.properties.?lastActivityTimeUtc }}"
            status: {$first: ["{{ args.status }}", "{{ steps.old.body.properties.status }}"]}
            severity: {$first: ["{{ args.severity }}", "{{ steps.old.body.properties.severity }}"]}
            owner: {$first: [{userPrincipalName: "{{ args.assignee }}"}, "{{ steps.old.body.properties.?owner }}"]}
            labels:
              $first:
                - '{{ steps.old.body.properties.?labels.orValue([]).filter(one, one.labelName != raw(args.tag)) + [{"labelName": raw(args.tag)}] }}'
                - "{{ steps.old.body.properties.?labels }}"
            classification:
              $if: &closed args.?status.orValue(steps.old.body.properties.status) == "Closed"
              $first: ["{{ args.classification }}", "{{ steps.old.body.properties.?classification }}"]
            classificationReason:
              $if: *closed
              $first:
                - "{{ args.reason }}"
                - {$if: "!has(args.classification)", $first: ["{{ steps.old.body.properties.?classificationReason }}"]}
            classificationComment:
              $if: *closed
              $first: ["{{ args.closing_comment }}", "{{ steps.old.body.properties.?classificationComment }}"]
    result: *details

  add_incident_comment:
    description: Add a comment or investigation note to an incident, or replace an earlier one.
    effect: write
    parameters:
      incident_id: *incident
      comment: {description: The text of the comment., required: true}
      comment_id: {description: "To replace an earlier comment, its comment_id."}
    steps:
      - request: PUT /subscriptions/{{ settings.subscription_id }}/resourceGroups/{{ settings.resource_group }}/providers/Microsoft.OperationalInsights/workspaces/{{ settings.workspace_name }}/providers/Microsoft.SecurityInsights/incidents/{{ args.incident_id }}/comments/{{ args.?comment_id.orValue(uuid()) }}
        query: *version
        json: {properties: {message: "{{ args.comment }}"}}
