kind: Adapter
name: delinea
product: Delinea Secret Server
description: Privileged credentials, and who used them.
sources:
  - name: DelineaXPM/delinea-mcp
    revision: "4bc9722"
    files: [delinea_api.py, delinea_mcp/tools.py, tests/integration/test_tools_live.py]
  - name: thycotic-ps/thycotic.secretserver
    revision: "f610d645"
    files:
      - src/functions/secret-access-requests/Get-TssSecretAccessRequest.ps1
      - src/functions/secret-access-requests/Search-TssSecretAccessRequest.ps1
      - src/functions/secret-access-requests/Update-TssSecretAccessRequest.ps1
      - src/functions/secrets/Close-TssSecret.ps1
      - src/functions/secrets/Get-TssSecretAudit.ps1
      - src/functions/secrets/Revoke-TssSecret.ps1
      - src/functions/users/Disable-TssUser.ps1
      - src/functions/users/Enable-TssUser.ps1
      - src/functions/users/Get-TssUserAudit.ps1
      - src/functions/users/Search-TssUser.ps1
  - name: demisto/content
    revision: "0237283f"
    files: [Packs/DelineaSS/Integrations/DelineaSS/DelineaSS.py]
checked: >-
  Sign-in, searches, summaries and access requests compared with what the vendor's MCP server sends to a loopback
  server; the rest by reading with the Thycotic.SecretServer PowerShell module. Not checked against the OpenAPI spec.
  Unconfirmed: skip and total on every list, and what response codes mean after an expiry or a check-in.
omitted:
  - A secret's fields, which hold its password.
  - Changing a password to a random one at once, which the sources do through an internal route.
  - Sign-in through the Delinea Platform, and with a one-time code.

hosts:
  api: {description: "Secret Server, such as https://vault.example.com/SecretServer."}
credentials:
  username: {description: A user or an application account., secret: false}
  password: {description: The user's password.}
auth:
  - oauth2: {path: /oauth2/token, grant: password}
test: {operation: search_secrets, arguments: {limit: 1}}

operations:
  search_secrets:
    description: Find stored privileged credentials by name or host, and see which are checked out. No passwords.
    effect: read
    parameters:
      text: {description: Words to look for in the secret's name.}
      hostname: {description: A host that the secret names., format: hostname}
    steps:
      - &list
        request: GET /api/v2/secrets
        query:
          <<: &page {skip: "{{ page.offset }}", take: "{{ page.size }}"}
          filter.searchText: {$join: " ", $of: ["{{ raw(args.text) }}", "{{ raw(args.hostname) }}"]}
        items: body.records
        total: body.total
        paging: {style: offset}

  get_secret_summary:
    description: Get a secret's folder, heartbeat, expiry and who has it checked out, without its password.
    effect: read
    parameters:
      secret_id: &secret {type: integer, description: The id of the secret., required: true}
    steps:
      - request: GET /api/v1/secrets/{{ args.secret_id }}/summary

  list_secret_audit:
    description: Show who viewed, checked out, launched or changed a secret, newest first.
    effect: read
    parameters:
      secret_id: *secret
    steps:
      - <<: *list
        request: GET /api/v1/secrets/{{ args.secret_id }}/audits
        query: {<<: *page, "sortBy[0].name": DateRecorded, "sortBy[0].direction": desc}

  expire_secret:
    description: Expire a leaked secret, so that its password is due for rotation.
    effect: write
    destructive: true
    parameters:
      secret_id: *secret
      comment: &comment {description: "Why, for the audit log.", required: true}
    steps:
      - request: POST /api/v1/secrets/{{ args.secret_id }}/expire
        json: {comment: "{{ args.comment }}"}
        # No source says whether a reply with such codes means that nothing was done.
        errors: &codes [{when: body.responseCodes, means: unknown, message: "{{ body.responseCodes.join('; ') }}"}]
    result: &outcome
      status: "{{ status }}"
      name: "{{ body.name }}"
      checkedOut: "{{ body.checkedOut }}"
      autoChangeEnabled: "{{ body.autoChangeEnabled }}"

  force_check_in:
    description: Take back a secret that a user has checked out, by forcing its check-in.
    effect: write
    destructive: true
    parameters:
      secret_id: *secret
      comment: *comment
    steps:
      - request: POST /api/v1/secrets/{{ args.secret_id }}/check-in
        json: {forceCheckIn: true, comment: "{{ args.comment }}"}
        errors: *codes
    result: *outcome

  search_users:
    description: Find Secret Server users by name, with their ids and whether they are enabled or locked out.
    effect: read
    parameters:
      user: {description: The user's name.}
    steps:
      - <<: *list
        request: GET /api/v1/users
        query: {<<: *page, filter.searchText: "{{ args.user }}", filter.includeInactive: true}

  list_user_audit:
    description: Show the audit trail of a Secret Server user's account.
    effect: read
    parameters:
      user_id: &user {type: integer, description: The id of the user., required: true}
    steps:
      - <<: *list
        request: GET /api/v1/users/{{ args.user_id }}/audit
        query: *page

  disable_user:
    description: Disable a Secret Server user, so that they cannot sign in or reach secrets.
    effect: write
    undo: {call: enable_user}
    parameters:
      user_id: *user
    steps:
      - request: PATCH /api/v1/users/{{ args.user_id }}
        json: {enabled: {dirty: true, value: false}}
    result: &state {status: "{{ status }}", userName: "{{ body.userName }}", enabled: "{{ body.enabled }}"}

  enable_user:
    description: Enable a Secret Server user who was disabled.
    effect: write
    idempotent: true
    undo: {call: disable_user}
    parameters:
      user_id: *user
    steps:
      - request: PATCH /api/v1/users/{{ args.user_id }}
        json: {enabled: {dirty: true, value: true}}
    result: *state

  list_access_requests:
    description: List the requests for access to secrets that wait for approval.
    effect: read
    steps:
      - <<: *list
        request: GET /api/v1/secret-access-requests
        query:
          <<: *page
          filter.isMyRequest: false
          filter.status: Pending
          sortBy[0].name: startDate
          sortBy[0].direction: desc

  update_access_request:
    description: Approve a user's request for access to a secret, for the time that they asked for, or deny it.
    effect: write
    parameters:
      request_id: {type: integer, description: The id of the request., required: true}
      status: {description: The decision., enum: [Approved, Denied], required: true}
      comment: *comment
    steps:
      - id: asked
        when: args.status == "Approved"
        effect: read
        request: GET /api/v1/secret-access-requests/{{ args.request_id }}
      - request: PUT /api/v1/secret-access-requests
        json:
          secretAccessRequestId: "{{ args.request_id }}"
          status: "{{ args.status }}"
          responseComment: "{{ args.comment }}"
          startDate: {$if: args.status == "Approved", $first: ["{{ steps.asked.body.startDate }}"]}
          expirationDate: {$if: args.status == "Approved", $first: ["{{ steps.asked.body.expirationDate }}"]}
