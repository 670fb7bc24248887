kind: Adapter
name: onetrust
product: OneTrust
description: Privacy, risk and compliance management.
sources:
  - name: Knuckles-Team/onetrust-api
    revision: "7ffd225"
    files:
      - onetrust_api/specs/platform-access-management.json
      - onetrust_api/specs/tech-risk-compliance-it-risk-management.json
      - onetrust_api/specs/privacy-automation-incident-management.json
      - onetrust_api/specs/privacy-automation-assessment-automation.json
      - onetrust_api/specs/privacy-automation-data-mapping-automation.json
      - onetrust_api/specs/privacy-automation-data-subject-request-dsr-automation.json
      - onetrust_api/api/api_client_base.py
checked: >-
  Methods, paths, parameters and bodies validated against third-party copies of the vendor's OpenAPI specifications.
  The token request follows a community client, with Basic and a plain form, where the specification has a multipart form.
omitted:
  - Consent, cookies, data discovery, audits and user administration.
  - Filters on single fields of risks and incidents.

hosts:
  api: {description: "Your OneTrust site, such as https://app-eu.onetrust.com."}
credentials:
  client_id: {description: The client credential's id., secret: false}
  client_secret: {description: The client credential's secret.}
auth:
  - oauth2: {path: /api/access/v1/oauth/token, client: basic}
test: {operation: list_organizations}

operations:
  search_risks:
    description: Search the risk register for IT, privacy and third-party risks, newest first.
    effect: read
    parameters:
      text: &text {description: Words to search for.}
    steps:
      - request: POST /api/risk/v2/risks/pages
        query: &newest {page: "{{ page.number }}", size: "{{ page.size }}", sort: "createdDate,desc"}
        json: {$first: [{fullTextSearch: "{{ args.text }}"}, {}]}
        items: body.content
        total: body.totalElements
        paging: &by_page {style: page, size: 50}

  get_risk:
    description: Get the details of one risk in the register, with its level, owners, stage and treatment.
    effect: read
    parameters:
      risk_id: &risk {description: The id of the risk., format: uuid, required: true}
    steps:
      - request: GET /api/risk/v2/risks/{{ args.risk_id }}

  update_risk_stage:
    description: Move a risk forward or back in its workflow, with a comment.
    effect: write
    parameters:
      risk_id: *risk
      direction: {description: The stage to move it to., enum: [Next, Previous, First, Last], required: true}
      comment: {description: Why it is moved.}
    steps:
      - request: POST /api/risk/v2/risks/{{ args.risk_id }}/assign-stage
        json: {direction: "{{ args.direction }}", comment: "{{ args.comment }}"}

  search_controls:
    description: Search implemented compliance controls, with their framework, status, effectiveness and owner.
    effect: read
    parameters:
      text: *text
    steps:
      - request: POST /api/controls/v1/control-implementations/pages
        query: &page {page: "{{ page.number }}", size: "{{ page.size }}"}
        json: {$first: [{fullText: "{{ args.text }}"}, {}]}
        items: body.content
        total: body.totalElements
        paging: *by_page

  search_incidents:
    description: Search the register of privacy incidents and data breaches, newest first, with their notification deadlines.
    effect: read
    parameters:
      text: *text
    steps:
      - request: POST /api/incident/v1/incidents/search
        query: *newest
        json: {$first: [{fullText: "{{ args.text }}"}, {}]}
        # The specification shows a bare list here, and a page for the other searches. Either is taken.
        items: "type(body) == list ? body : body.content"
        total: body.totalElements
        paging: *by_page

  get_incident:
    description: Get the details of one privacy incident or data breach, with its stage and linked assessments.
    effect: read
    parameters:
      incident_id: &incident {description: The id of the incident., format: uuid, required: true}
    steps:
      - request: GET /api/incident/v1/incidents/{{ args.incident_id }}

  create_incident:
    description: Report a new privacy incident or data breach in the incident register.
    effect: write
    parameters:
      name: {description: A short name for it., required: true}
      type: {description: "The name of one of your incident types, such as Misdirected Email.", required: true}
      organization_id: {description: An id that list_organizations gives., format: uuid, required: true}
      description: {description: What happened.}
      occurred: {description: When it happened., format: date-time}
      discovered: {description: When it was discovered., format: date-time}
    steps:
      - request: POST /api/incident/v1/incidents
        json:
          name: "{{ args.name }}"
          incidentTypeName: "{{ args.type }}"
          orgGroupId: "{{ args.organization_id }}"
          description: "{{ args.description }}"
          dateOccurred: "{{ moment(args.occurred) }}"
          dateDiscovered: "{{ moment(args.discovered) }}"
          sourceType: INTEGRATION
        # The reply is a bare id, which is read with or without quotes.
        reply: text
    result: {incident_id: "{{ text.replace('\"', '').trim() }}"}

  update_incident_stage:
    description: Move a privacy incident to another stage of its workflow, such as to close it.
    effect: write
    parameters:
      incident_id: *incident
      stage: {description: "The name of the stage, such as Investigation.", required: true}
    steps:
      - request: POST /api/incident/v1/assignments/entities/{{ args.incident_id }}/stage
        json: {nextStageName: "{{ args.stage }}"}

  search_subject_requests:
    description: Find a person's data subject requests (DSARs) for access or deletion, with their status and deadline.
    effect: read
    parameters:
      text: {description: "The person's name or e-mail address, or the id of the request.", required: true}
    steps:
      - request: POST /api/datasubject/v2/requestqueues/search/en-us
        query: *page
        json: {term: "{{ args.text }}"}
        items: body.content
        total: body.totalElements
        paging: *by_page

  list_assessments:
    description: List privacy impact assessments (PIA, DPIA) and vendor risk questionnaires, with their status and risk scores.
    effect: read
    parameters:
      type: {description: Only those of this kind., enum: [PIA, VENDOR, ITRM, CONTROL, INCIDENT, ERM, TPDD, AIGOVERNANCE]}
      status: {description: Only those in this state., enum: [NOT_STARTED, IN_PROGRESS, UNDER_REVIEW, COMPLETED]}
    steps:
      - request: GET /api/assessment/v2/assessments
        query: {<<: *newest, templateTypes: "{{ args.type }}", assessmentStatuses: "{{ args.status }}"}
        items: body.content
        total: body.page.totalElements
        paging: *by_page

  search_inventory:
    description: Search the data map for third-party vendors, assets, processing activities or legal entities.
    effect: read
    parameters:
      type: {description: The inventory to search., enum: [vendors, assets, processing-activities, entities], default: vendors}
      text: *text
    steps:
      - request: GET /api/inventory/v2/inventories/{{ args.type }}
        query: {<<: *page, filter: 'searchText={{ without(args.text, "=") }}'}
        items: body.data
        total: body.meta.page.totalElements
        paging: *by_page

  list_organizations:
    description: List the tree of organisations and business units that own risks and privacy incidents.
    effect: read
    steps:
      - request: GET /api/access/v1/external/organizations
