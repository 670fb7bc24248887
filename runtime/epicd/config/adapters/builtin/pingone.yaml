kind: Adapter
name: pingone
product: Ping Identity PingOne
description: Single sign-on users, their sessions and the audit log.
sources:
  - name: patrickcping/pingone-go-sdk-v2
    revision: "4a884deb"
    files: [management/generate/pingone-management.yml, pingone/client.go]
  - name: demisto/content
    revision: "18b82ece"
    files: [Packs/PingIdentity/Integrations/PingOne/PingOne.py]
  - name: elastic/integrations
    revision: "23b5baf1"
    files: [packages/ping_one/data_stream/audit/agent/stream/httpjson.yml.hbs]
checked: >-
  Methods, paths, query parameters and top-level body keys checked by script against the OpenAPI spec in a community
  SDK. Filters follow its examples and community clients, but those on email and action.type are in none of these
  sources, and are unconfirmed.
  Adding to a group was only read.
omitted:
  - Locking an account and forcing a password change, whose requests the sources do not settle.
  - MFA devices, whose records can hold a pairing secret.
  - Ending all of a user's sessions at once, since the spec does not give the shape of their list.

hosts:
  api: {description: The API of your region., default: "https://api.pingone.com"}
  login: {description: The sign-in service of the same region., default: "https://auth.pingone.com"}
settings:
  environment: {description: The id of the environment that holds the users and the worker application.}
credentials:
  client_id: {description: A worker application's client id., secret: false}
  client_secret: {description: "Its secret, which is sent by HTTP Basic."}
auth:
  - oauth2: {host: login, path: "/{{ settings.environment }}/as/token", client: basic}
test: {operation: search_users, arguments: {limit: 1}}

operations:
  search_users:
    description: Find users by user name or e-mail address, with their last sign-on, MFA and lock-out state.
    effect: read
    parameters:
      user: {description: The whole user name or e-mail address.}
      filter: {description: 'A further SCIM filter, such as name.family eq "Smith".'}
    steps:
      - request: GET /v1/environments/{{ settings.environment }}/users
        query:
          filter:
            $join: " and "
            $of:
              - (username eq {{ quoted(args.user) }} or email eq {{ quoted(args.user) }})
              - ({{ raw(args.filter) }})
          limit: "{{ page.size }}"
        items: body.?_embedded.?users
        paging: &by_link {style: link, link: body._links.next.href}

  get_user:
    description: Get one user's profile, account status and the names of their groups.
    effect: read
    parameters:
      user_id: &user {description: The id of the user., required: true}
    steps:
      - request: GET /v1/environments/{{ settings.environment }}/users/{{ args.user_id }}
        query: {include: memberOfGroupNames}

  list_user_groups:
    description: List the groups that a user is a member of, directly or through another group.
    effect: read
    parameters:
      user_id: *user
    steps:
      - request: GET /v1/environments/{{ settings.environment }}/users/{{ args.user_id }}/memberOfGroups
        query: {expand: group, limit: "{{ page.size }}"}
        items: body.?_embedded.?groupMemberships
        paging: *by_link

  list_user_roles:
    description: List the administrator roles that are assigned to a user.
    effect: read
    parameters:
      user_id: *user
    steps:
      - request: GET /v1/environments/{{ settings.environment }}/users/{{ args.user_id }}/roleAssignments
        items: body.?_embedded.?roleAssignments
        paging: *by_link

  search_activities:
    description: Search the audit log for sign-ins, failed logins, MFA events and administrators' changes.
    effect: read
    parameters:
      user: {description: The user name of whoever acted.}
      action: {description: "The type of event, such as USER.ACCESS_ALLOWED."}
      since: {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 24h}
      until: {description: The latest time., format: date-time, default: now}
    steps:
      - request: GET /v1/environments/{{ settings.environment }}/activities
        query:
          filter:
            $join: " and "
            $of:
              - recordedat gt "{{ moment(args.since) }}"
              - recordedat lt "{{ moment(args.until) }}"
              - actors.user.name eq {{ quoted(args.user) }}
              - action.type eq {{ quoted(args.action) }}
          limit: "{{ page.size }}"
        items: body.?_embedded.?activities
        paging: *by_link

  list_user_sessions:
    description: Show a user's single sign-on sessions, to see where they are signed in.
    effect: read
    parameters:
      user_id: *user
    steps:
      - request: GET /v1/environments/{{ settings.environment }}/users/{{ args.user_id }}/sessions

  revoke_session:
    description: Revoke one of a user's single sign-on sessions, which signs them out of it.
    effect: write
    destructive: true
    parameters:
      user_id: *user
      session_id: {description: The id of the session., required: true}
    steps:
      - request: DELETE /v1/environments/{{ settings.environment }}/users/{{ args.user_id }}/sessions/{{ args.session_id }}

  disable_user:
    description: Disable or suspend a compromised user's account, so that they cannot sign in.
    effect: write
    undo: {call: enable_user}
    parameters:
      user_id: *user
    steps:
      - request: PUT /v1/environments/{{ settings.environment }}/users/{{ args.user_id }}/enabled
        json: {enabled: false}

  enable_user:
    description: Enable a user's account again after it was disabled.
    effect: write
    idempotent: true
    undo: {call: disable_user}
    parameters:
      user_id: *user
    steps:
      - request: PUT /v1/environments/{{ settings.environment }}/users/{{ args.user_id }}/enabled
        json: {enabled: true}

  unlock_user:
    description: Unlock the account of a user who is locked out.
    effect: write
    parameters:
      user_id: *user
    steps:
      - request: POST /v1/environments/{{ settings.environment }}/users/{{ args.user_id }}
        headers: {Content-Type: application/vnd.pingidentity.account.unlock+json}

  remove_from_group:
    description: Remove a user from a group, and so take away the access that it gives.
    effect: write
    undo: {call: add_to_group}
    parameters: &membership
      user_id: *user
      group_id: {description: The id of the group., required: true}
    steps:
      - request: DELETE /v1/environments/{{ settings.environment }}/users/{{ args.user_id }}/memberOfGroups/{{ args.group_id }}

  add_to_group:
    description: Add a user to a group, and so grant the access that it gives.
    effect: write
    undo: {call: remove_from_group}
    parameters: *membership
    steps:
      - request: POST /v1/environments/{{ settings.environment }}/users/{{ args.user_id }}/memberOfGroups
        json: {id: "{{ args.group_id }}"}
