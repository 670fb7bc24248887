kind: Adapter
name: drata
product: Drata
description: Compliance automation, with controls, risks, vendors and personnel.
sources:
  - {name: tatari-tv/drata-cli, revision: "f0e59d9", files: [spec/drata-openapi-v2.json]}
checked: >-
  Each request's method, path, parameters and body checked by script against a third party's copy of the vendor's
  OpenAPI specification.
omitted:
  - Uploads and downloads of evidence and documents.
  - Running a monitoring test again, for which the specification has no route.

hosts:
  api:
    description: The API of your region, such as https://public-api.eu.drata.com or https://public-api.apac.drata.com.
    default: https://public-api.drata.com
settings:
  workspace:
    description: The workspace's id, as list_workspaces shows it. Frameworks, controls, tests, evidence and tasks need it.
    optional: true
credentials:
  api_key: {description: An API key.}
auth:
  - headers: {Authorization: "Bearer {{ credentials.api_key }}"}
errors:
  - {when: status >= 400 && status != 401 && status != 429 && status < 500 && has(body.message), message: "{{ body.message }}"}
test: {operation: list_workspaces, arguments: {limit: 1}}

operations:
  list_workspaces:
    description: List the compliance workspaces, with their ids.
    effect: read
    steps:
      - &listing
        request: GET /public/v2/workspaces
        query: &page {size: "{{ page.size }}", cursor: "{{ page.cursor }}", includeTotalCount: true}
        items: body.data
        total: body.pagination.totalCount
        more: &goes_on body.pagination.cursor
        paging: &cursor {style: cursor, cursor: body.pagination.cursor, size: 500}

  list_frameworks:
    description: Show audit readiness for each compliance framework in use, such as SOC 2, ISO 27001 or HIPAA.
    effect: read
    parameters:
      name: {description: Part of the framework's name.}
    steps:
      - <<: *listing
        request: GET /public/v2/workspaces/{{ settings.workspace }}/frameworks
        query: {<<: *page, isEnabled: true, name: "{{ args.name }}"}
        each:
          id: "{{ row.id }}"
          name: "{{ row.name }}"
          ready: "{{ row.isReady }}"
          controls: "{{ row.numInScopeControls }}"
          requirements: "{{ row.numInScopeRequirements }}"
          ready_requirements: "{{ row.numReadyInScopeRequirements }}"

  list_controls:
    description: List the compliance controls in use, such as those that are not ready for an audit or lack evidence.
    effect: read
    parameters:
      ready: {type: boolean, description: "Only controls that are ready, or only those that are not."}
      has_evidence: {type: boolean, description: "Only controls with evidence, or only those without."}
    steps:
      - <<: *listing
        request: GET /public/v2/workspaces/{{ settings.workspace }}/controls
        query:
          <<: *page
          isArchived: false
          isReady: "{{ args.ready }}"
          hasEvidence: "{{ args.has_evidence }}"
          "expand[]": [flags, frameworkTags]

  get_control:
    description: Get one compliance control by its code, with its owners, requirements, tests and evidence.
    effect: read
    parameters:
      code: {description: "The control's code, such as DCF-12.", required: true}
    steps:
      - request: GET /public/v2/workspaces/{{ settings.workspace }}/controls/code:{{ args.code }}
        query: {"expand[]": [flags, owners, requirements, testIds, evidenceIds]}

  list_monitoring_tests:
    description: List the automated compliance monitoring tests, such as those that are failing, and since when.
    effect: read
    parameters:
      result: {description: Only tests with this result., enum: [READY, PASSED, FAILED, ERROR, PREAUDIT]}
    steps:
      - <<: *listing
        request: GET /public/v2/workspaces/{{ settings.workspace }}/monitoring-tests
        query: {<<: *page, checkResultStatus: "{{ args.result }}"}

  list_test_failures:
    description: List the resources that make a compliance monitoring test fail, with the cause of each.
    effect: read
    parameters:
      test_id: {type: integer, description: "The test's testId, which is not its id.", required: true}
    steps:
      - <<: *listing
        request: GET /public/v2/workspaces/{{ settings.workspace }}/monitoring-tests/{{ args.test_id }}/failures

  list_evidence:
    description: List the audit evidence in the library, such as what has expired or is about to.
    effect: read
    parameters:
      status:
        description: Only evidence in this state.
        enum: [NEEDS_ARTIFACT, ERROR, READY, EXPIRING_SOON, EXPIRED, NEEDS_SOURCE, NEEDS_ATTENTION]
    steps:
      - <<: *listing
        request: GET /public/v2/workspaces/{{ settings.workspace }}/evidence-library
        query: {<<: *page, "statuses[]": "{{ args.status }}", "expand[]": renewalSchemaAndVersions}

  list_personnel:
    description: List current employees and contractors with their compliance checks, such as those who are out of compliance.
    effect: read
    parameters:
      compliance: {description: Only people with this overall result., enum: [PASS, FAIL, MISCONFIGURED, EXCLUDED]}
    steps:
      - <<: *listing
        request: GET /public/v2/personnel
        query:
          <<: *page
          "employmentStatus[]": [CURRENT_EMPLOYEE, CURRENT_CONTRACTOR]
          "complianceStatus[]": "{{ args.compliance }}"
          "expand[]": [user, complianceChecks]
        each:
          id: "{{ row.id }}"
          email: "{{ row.user.email }}"
          employment: "{{ row.employmentStatus }}"
          failed_checks: '{{ row.complianceChecks.filter(one, one.status == "FAIL").map(one, one.type) }}'

  get_person:
    description: Get an employee's status and compliance checks, such as security training, policy acceptance and MFA.
    effect: read
    parameters:
      user: {description: The person's e-mail address., required: true, format: email}
    steps:
      - request: GET /public/v2/personnel/email:{{ args.user }}
        query: {"expand[]": [user, complianceChecks]}

  list_risks:
    description: List the risks in the risk registers, with their scores and treatment plans.
    effect: read
    parameters:
      title: {description: Part of the risk's title.}
      status: {description: Only risks in this state., enum: [ACTIVE, ARCHIVED, CLOSED], default: ACTIVE}
      min_score: {type: integer, description: "The least score, which is impact times likelihood.", minimum: 1, maximum: 25}
    steps:
      - id: registers
        request: GET /public/v2/risk-registers
        query: {size: "{{ page.size }}", cursor: "{{ page.cursor }}"}
        items: body.data
        more: *goes_on
        paging: *cursor
      - for_each: steps.registers.items
        request: GET /public/v2/risk-registers/{{ item.id }}/risks
        query:
          size: "{{ page.size }}"
          cursor: "{{ page.cursor }}"
          title: "{{ args.title }}"
          status: "{{ args.status }}"
          minScore: "{{ args.min_score }}"
        items: body.data
        more: *goes_on
        paging: *cursor

  list_vendors:
    description: List third-party vendors and suppliers, with their risk level, review status and renewal date.
    effect: read
    parameters:
      risk: {description: Only vendors of this risk level., enum: [NONE, LOW, MODERATE, HIGH]}
    steps:
      - <<: *listing
        request: GET /public/v2/vendors
        query: {<<: *page, risk: "{{ args.risk }}"}
        each:
          id: "{{ row.id }}"
          name: "{{ row.name }}"
          url: "{{ row.url }}"
          risk: "{{ row.risk }}"
          impact: "{{ row.impactLevel }}"
          status: "{{ row.status }}"
          has_pii: "{{ row.hasPii }}"
          renewal_date: "{{ row.renewalDate }}"

  add_control_note:
    description: Add a note or comment to a compliance control.
    effect: write
    parameters:
      control_id: {type: integer, description: "The control's id, which is not its code.", required: true}
      comment: {description: The text of the note., required: true, schema: {maxLength: 191}}
    steps:
      - request: POST /public/v2/workspaces/{{ settings.workspace }}/controls/{{ args.control_id }}/notes
        json: {comment: "{{ args.comment }}"}

  create_task:
    description: Create a compliance task with a due date, such as to remediate a failing control.
    effect: write
    parameters:
      title: {description: What must be done., required: true, schema: {maxLength: 255}}
      due: {description: "The due date, such as 2026-01-31.", required: true, format: date, pattern: '^\d{4}-\d\d-\d\d$'}
      description: {description: The details., schema: {maxLength: 768}}
      assignee_id: {type: integer, description: "The userId of the person to assign it to, as get_person shows it."}
      control_ids: {type: array, of: integer, description: The ids of the controls that it concerns.}
    steps:
      - request: POST /public/v2/workspaces/{{ settings.workspace }}/tasks
        json:
          title: "{{ args.title }}"
          dueDate: "{{ args.due }}"
          description: "{{ args.description }}"
          assigneeId: "{{ args.assignee_id }}"
          taskType: '{{ has(args.control_ids) ? "CONTROL" : "GENERAL" }}'
          controlIds: "{{ args.control_ids }}"
