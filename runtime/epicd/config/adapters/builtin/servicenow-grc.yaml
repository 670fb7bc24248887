kind: Adapter
name: servicenow-grc
product: ServiceNow GRC
description: Governance, risk and compliance records, through the Table API.
sources:
  - name: ServiceNow/PySNC
    revision: "1687ffa"
    files: [pysnc/auth.py, pysnc/client.py, pysnc/query.py, pysnc/record.py]
  - name: ServiceNow/ServiceNowDocs
    revision: "cb48b5c3e0"
    files:
      - markdown/api-reference/rest-apis/c_TableAPI.md
      - markdown/api-reference/scripts/c_UsingGlideRecordToQueryTables.md
      - markdown/governance-risk-compliance/grc-risk-management-workspace/r_TableInsWRisk.md
      - markdown/governance-risk-compliance/policy-and-compliance-management/r_InstallWPolAndCompl.md
      - markdown/governance-risk-compliance/setup-homepage.md
      - markdown/platform-administration/table-administration-and-data-management/r_ImportantTaskTableFields.md
checked: >-
  Sign-in, methods, paths and query parameters for issues compared with what the vendor's SDK sends to a loopback
  server. Bodies, paging and table names compared by reading with its documentation. An issue is taken to have the
  columns of the Task table, which the documentation does not say outright.
omitted:
  - Filters and changes by the columns of risks and policies, which the sources do not name. Use text or query.
  - Attestations, approvals and attachments.
  - The OAuth password and JWT grants.

hosts:
  api: {description: "Your instance, such as https://example.service-now.com."}
credentials:
  client_id: {description: The id of an OAuth client that may use the client credentials grant., secret: false}
  client_secret: {description: The client's secret.}
  username: {description: "In place of a client, a user.", secret: false}
  password: {description: The user's password.}
auth:
  - oauth2: {path: /oauth_token.do}
  - headers: {Authorization: "{{ basic(credentials.username, credentials.password) }}"}
headers: {Accept: application/json}
errors:
  # A query that runs out of time is cut off after its status of 200 was sent.
  - {when: status == 200 && has(body.error), message: "{{ body.error.message }}"}
test: {operation: search_issues, arguments: {limit: 1}}

# In an encoded query ^ begins another condition and "javascript:" runs a script, and neither can be escaped.
operations:
  search_issues:
    description: Search GRC issues, such as audit findings and control failures that need remediation.
    effect: read
    parameters:
      number: {description: The number of one issue., pattern: "^[A-Za-z0-9_-]+$"}
      active: {type: boolean, description: "True for open issues, false for closed ones."}
      text: &text {description: Keywords to look for in any field. The table needs a text index.}
      query: &query
        description: A further encoded query, without colons. The instance ignores a condition on an unknown column.
    steps:
      - &search
        request: GET /api/now/table/sn_grc_issue
        query:
          <<: &page
            sysparm_display_value: true
            sysparm_exclude_reference_link: true
            sysparm_suppress_pagination_header: true
            sysparm_limit: "{{ page.size }}"
            # Rows that the user may not read are dropped after the limit, so a page's length is not its step.
            sysparm_offset: "{{ page.number * page.size }}"
          sysparm_query:
            $join: ^
            $of:
              - number={{ args.number }}
              - active={{ args.active }}
              - &keywords 123TEXTQUERY321={{ without(args.text, "^:") }}
              - &further '{{ without(args.query, ":") }}'
              - &newest ORDERBYDESCsys_created_on^ORDERBYsys_id
        items: body.result
        total: headers["x-total-count"]
        paging: {style: page}

  get_issue:
    description: Get the details of one GRC issue or audit finding, with its owner, state and action plan.
    effect: read
    parameters:
      sys_id: &id {description: The sys_id of the issue., required: true, pattern: "^[A-Za-z0-9]{32}$"}
    steps:
      - request: GET /api/now/table/sn_grc_issue/{{ args.sys_id }}
        query: &readable {sysparm_display_value: true, sysparm_exclude_reference_link: true}
    result: "{{ body.result }}"

  create_issue:
    description: Raise a new GRC issue, to record a compliance gap, a control failure or an audit finding.
    effect: write
    parameters:
      title: {description: A short description of the issue., required: true}
      description: {description: The whole description.}
      assigned_to: &assignee {description: The sys_id of the user to assign it to., pattern: "^[A-Za-z0-9]{32}$"}
    steps:
      - request: POST /api/now/table/sn_grc_issue
        query: *readable
        json:
          short_description: "{{ args.title }}"
          description: "{{ args.description }}"
          assigned_to: "{{ args.assigned_to }}"
    result: "{{ body.result }}"

  update_issue:
    description: Add a work note or comment to a GRC issue, assign it, or change its state to close it.
    effect: write
    parameters:
      sys_id: *id
      work_note: {description: An internal note to add.}
      comment: {description: A comment to add that the reporter can see.}
      state: {type: integer, description: The number that your instance gives the new state.}
      assigned_to: *assignee
    steps:
      - request: PATCH /api/now/table/sn_grc_issue/{{ args.sys_id }}
        query: *readable
        json:
          work_notes: "{{ args.work_note }}"
          comments: "{{ args.comment }}"
          state: "{{ args.state }}"
          assigned_to: "{{ args.assigned_to }}"
    result: "{{ body.result }}"

  search_controls:
    description: Search compliance controls, and find those that are failing or non-compliant.
    effect: read
    parameters:
      non_compliant: {type: boolean, description: Only active controls that are not compliant., default: false}
      text: *text
      query: *query
    steps:
      - <<: *search
        request: GET /api/now/table/sn_compliance_control
        query:
          <<: *page
          sysparm_query:
            $join: ^
            $of:
              - {$if: args.non_compliant, $first: [active=true^status=non_compliant]}
              - *keywords
              - *further
              - *newest

  search_risks:
    description: Search the risk register, for risks with their scores and owners.
    effect: read
    parameters: &any_table {text: *text, query: *query}
    steps:
      - <<: *search
        request: GET /api/now/table/sn_risk_risk
        query: &by_text
          <<: *page
          sysparm_query: {$join: ^, $of: [*keywords, *further, *newest]}

  search_policies:
    description: Search the organisation's compliance and security policy documents.
    effect: read
    parameters: *any_table
    steps:
      - {<<: *search, request: GET /api/now/table/sn_compliance_policy, query: *by_text}

  search_policy_exceptions:
    description: Search policy exceptions and waivers, to see what was allowed to deviate from a policy.
    effect: read
    parameters: *any_table
    steps:
      - {<<: *search, request: GET /api/now/table/sn_compliance_policy_exception, query: *by_text}
