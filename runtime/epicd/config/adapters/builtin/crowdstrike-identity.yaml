kind: Adapter
name: crowdstrike-identity
product: CrowdStrike Falcon Identity Protection
description: Identity threat detection for Active Directory and cloud accounts.
sources:
  - name: CrowdStrike/falconpy
    revision: "2e0987a1"
    files: [src/falconpy/_endpoint/_identity_protection.py]
  - name: CrowdStrike/falcon-mcp
    revision: "47d82bf"
    files: [falcon_mcp/modules/idp.py]
  - name: CrowdStrike/psfalcon
    revision: "b5f3774c"
    files:
      - samples/identity-protection/list-entity-by-condition.ps1
      - samples/identity-protection/modify-watchlist.ps1
      - samples/identity-protection/security-assessment-for-domain.ps1
      - samples/identity-protection/service-access-event-query.ps1
  - name: SGNL-ai/adapters
    revision: "1ae23f0c"
    files: [pkg/crowdstrike/query.go]
  - name: splunk-soar-connectors/preempt
    revision: "6640b83"
    files: [preempt_connector.py, preempt_consts.py]
checked: >-
  Run on loopback: falconpy 1.6.6 (route, sign-in without grant_type), PSFalcon 2.2.8 (entity paging) and falcon-mcp
  0.20.0 (e-mail, name, id and timeline selectors). The rest was read, without a schema, in the vendor's queries, a third
  party's for incidents and sorting, and a community connector for Preempt, the predecessor, for login-name search and
  watchlist domains.
omitted:
  - Changing or commenting on an incident, which these sources do not show.
  - Policy rules and sensors.
  - Free GraphQL, since it could hold a mutation.

hosts:
  api: {description: The API of your Falcon cloud., default: "https://api.crowdstrike.com"}
settings:
  member_cid: {description: "For a parent account, the child to act for.", optional: true}
credentials:
  client_id: {description: "The API client's id. Even reads need the scope Identity Protection GraphQL: Write.", secret: false}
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
  - {when: body.errors, message: "{{ body.errors.map(one, one.message).join('; ') }}"}
test: {operation: list_risky_identities, arguments: {limit: 1}}

operations:
  search_users:
    description: Look up a user account by login name or e-mail address, with its identity risk score and risk factors.
    effect: read
    parameters:
      user: {description: 'The e-mail address or UPN, or the login name or DOMAIN\name, which is sought in every domain.', required: true}
    steps:
      - &entities
        request: &graphql POST /identity-protection/combined/graphql/v1
        graphql:
          query: >-
            query ($after: Cursor) { entities(types: [USER],
            {{ args.user.contains('@') ? 'secondaryDisplayNamePattern' : 'samAccountNames' }}:
            {{ json(args.user.split('\\')[size(args.user.split('\\')) - 1]) }},
            archived: false, first: {{ page.size }}, after: $after) {
            nodes { entityId primaryDisplayName secondaryDisplayName riskScore riskScoreSeverity riskFactors { type severity }
            ... on UserEntity { emailAddresses mostRecentActivity hasADDomainAdminRole stale watched } }
            pageInfo { hasNextPage endCursor } } }
          variables: &after {after: "{{ page.cursor }}"}
        items: body.data.entities.nodes
        more: body.data.entities.pageInfo.hasNextPage
        paging: {style: cursor, cursor: body.data.entities.pageInfo.endCursor}

  search_hosts:
    description: Look up a computer in the directory by name, with its identity risk score, last IP address and whether it is unmanaged.
    effect: read
    parameters:
      hostname: {description: "The name of the computer, in which * stands for any text.", format: hostname, required: true}
    steps:
      - <<: *entities
        graphql:
          query: >-
            query ($after: Cursor) { entities(types: [ENDPOINT], primaryDisplayNamePattern: {{ json(args.hostname) }},
            archived: false, first: {{ page.size }}, after: $after) {
            nodes { entityId primaryDisplayName secondaryDisplayName riskScore riskScoreSeverity riskFactors { type severity }
            ... on EndpointEntity { hostName lastIpAddress agentId mostRecentActivity unmanaged watched } }
            pageInfo { hasNextPage endCursor } } }
          variables: *after

  list_risky_identities:
    description: >-
      List the riskiest users or computers, or the accounts that are locked, stale, shared or watched, or have weak,
      exposed or never-expiring passwords.
    effect: read
    parameters:
      type: {description: The kind of entity., enum: [USER, ENDPOINT], default: USER}
      condition:
        description: Only entities of which this is true.
        enum: [accountLocked, hasAgedPassword, hasExposedPassword, hasNeverExpiringPassword, hasOpenIncidents,
               hasVulnerableOs, hasWeakPassword, inactive, shared, stale, unmanaged, watched]
    steps:
      - <<: *entities
        graphql:
          query: >-
            query ($after: Cursor) { entities(types: [{{ args.type }}],{{ has(args.condition) ? ' ' + args.condition + ': true,' : '' }}
            sortKey: RISK_SCORE, sortOrder: DESCENDING, archived: false, first: {{ page.size }}, after: $after) {
            nodes { entityId primaryDisplayName secondaryDisplayName riskScore riskScoreSeverity riskFactors { type severity } }
            pageInfo { hasNextPage endCursor } } }
          variables: *after

  get_identity:
    description: Get the details of one user or computer, such as its directory accounts, password age, related entities and open incidents.
    effect: read
    parameters:
      entity_id: &entity {description: The entity id of the user or computer., required: true}
    steps:
      - request: *graphql
        graphql:
          query: >-
            query { entities(entityIds: [{{ json(args.entity_id) }}], first: 1) {
            nodes { entityId type primaryDisplayName secondaryDisplayName riskScore riskScoreSeverity riskFactors { type severity }
            accounts { ... on ActiveDirectoryAccountDescriptor { domain samAccountName ou enabled passwordAttributes { lastChange strength } }
            ... on SsoUserAccountDescriptor { dataSource title mostRecentActivity } }
            associations { bindingType ... on EntityAssociation { entity { entityId type primaryDisplayName } } }
            openIncidents(first: 10) { nodes { type startTime endTime } } } } }
        errors:
          - when: "!has(body.errors) && size(body.data.entities.nodes[0].openIncidents.nodes) >= 10"
            message: only 10 open incidents are listed
            means: partial
    result: "{{ body.data.entities.nodes[0] }}"

  get_identity_activity:
    description: Show the timeline of a user's logins, failed authentications and other activity, newest first, with address and location.
    effect: read
    parameters:
      entity_id: *entity
      since: {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 24h}
    steps:
      - request: *graphql
        graphql:
          query: >-
            query ($after: Cursor) { timeline(sourceEntityQuery: {entityIds: [{{ json(args.entity_id) }}]},
            startTime: "{{ moment(args.since) }}", sortOrder: DESCENDING, first: {{ page.size }}, after: $after) {
            nodes { eventId eventType eventLabel eventSeverity timestamp
            ... on TimelineUserOnEndpointActivityEvent { userDisplayName endpointDisplayName ipAddress
            geoLocation { country city } targetEntity { entityId primaryDisplayName } } }
            pageInfo { hasNextPage endCursor } } }
          variables: *after
        items: body.data.timeline.nodes
        more: body.data.timeline.pageInfo.hasNextPage
        paging: {style: cursor, cursor: body.data.timeline.pageInfo.endCursor}

  list_incidents:
    description: List identity-based incidents, newest first, with their alerts and the compromised accounts.
    effect: read
    steps:
      - request: *graphql
        graphql:
          query: >-
            query ($after: Cursor) { incidents(sortKey: END_TIME, sortOrder: DESCENDING, first: {{ page.size }}, after: $after) {
            nodes { incidentId type severity lifeCycleStage startTime endTime
            compromisedEntities { entityId type primaryDisplayName secondaryDisplayName } alertEvents { alertId alertType eventLabel } }
            pageInfo { hasNextPage endCursor } } }
          variables: *after
        items: body.data.incidents.nodes
        more: body.data.incidents.pageInfo.hasNextPage
        paging: {style: cursor, cursor: body.data.incidents.pageInfo.endCursor}

  get_security_assessment:
    description: Get the security posture of an Active Directory domain, as an overall score and the risks behind it.
    effect: read
    parameters:
      directory: {description: "The name of a monitored directory domain, such as corp.example.", required: true}
    steps:
      - request: *graphql
        graphql:
          query: >-
            query { securityAssessment(domain: {{ json(args.directory) }}) {
            overallScore overallScoreLevel assessmentFactors { riskFactorType severity likelihood } } }
    result: "{{ body.data.securityAssessment }}"

  add_to_watchlist:
    description: Put a suspicious user on the identity watchlist.
    effect: write
    undo: {call: remove_from_watchlist}
    parameters: &watched
      user:
        description: The login name (sAMAccountName), without a domain.
        required: true
        pattern: '^[^*\\@]+$'
      directory:
        description: The user's directory domain, such as corp.example. It is needed if several have that login name.
        pattern: '^[^\s*]+$'
    steps:
      # The mutation changes every account that its query matches.
      - &only_one
        effect: read
        request: *graphql
        graphql:
          query: >-
            query { entities(samAccountNames: {{ json(args.user) }}{{ has(args.directory) ? ', domains: ' + json(args.directory) : '' }},
            archived: false, first: 2) { nodes { entityId } } }
        errors:
          - {when: size(body.data.entities.nodes) == 0, message: no user has that login name}
          - {when: size(body.data.entities.nodes) > 1, message: "several users have that login name, so give directory"}
      - request: *graphql
        graphql:
          query: >-
            mutation { change: addEntitiesToWatchList(input: {entityQuery:
            {samAccountNames: {{ json(args.user) }}{{ has(args.directory) ? ', domains: ' + json(args.directory) : '' }} } }) {
            updatedEntities { primaryDisplayName secondaryDisplayName watched } failures { entityIds errorDetails { message } } } }
        errors: &unchanged
          - when: size(body.data.change.failures) > 0 && size(body.data.change.updatedEntities) > 0
            message: &failures "{{ json(body.data.change.failures) }}"
            means: unknown
          - {when: body.data.change.failures, message: *failures}
          - {when: size(body.data.change.updatedEntities) == 0, message: no user was changed; check the login name}
    result: &changed "{{ body.data.change }}"

  remove_from_watchlist:
    description: Take a user off the identity watchlist.
    effect: write
    undo: {call: add_to_watchlist}
    parameters: *watched
    steps:
      - *only_one
      - request: *graphql
        graphql:
          query: >-
            mutation { change: removeEntitiesFromWatchList(input: {entityQuery:
            {samAccountNames: {{ json(args.user) }}{{ has(args.directory) ? ', domains: ' + json(args.directory) : '' }} } }) {
            updatedEntities { primaryDisplayName secondaryDisplayName watched } failures { entityIds errorDetails { message } } } }
        errors: *unchanged
    result: *changed
