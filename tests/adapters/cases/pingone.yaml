derived_from: pingone-management.yml and client.go in pingone-go-sdk-v2; the unlock request in Cortex XSOAR's integration.
server:
  credentials: {client_id: worker, client_secret: the-secret}
  settings: {environment: e1}
sign_in:
  - request: POST /e1/as/token
    host: login
    headers: {Authorization: Basic d29ya2VyOnRoZS1zZWNyZXQ=}
    form: {grant_type: client_credentials}
    reply: {json: {access_token: ping-token, expires_in: 3600}}
each_request:
  headers: {Authorization: Bearer ping-token}
cases:
  - call: search_users
    with: {user: 'a"b', filter: enabled eq true}
    exchanges:
      - request: GET /v1/environments/e1/users
        query: {filter: '(username eq "a\"b" or email eq "a\"b") and (enabled eq true)', limit: 50}
        reply:
          json: {_embedded: {users: [{id: u1}]}, _links: {next: {href: "<url:api>/v1/environments/e1/users?cursor=c2"}}}
      - request: GET /v1/environments/e1/users
        query: {cursor: c2}
        reply: {json: {_embedded: {users: [{id: u2}]}, _links: {}}}
    result: {truncated: false, items: [{id: u1}, {id: u2}]}

  - call: search_users
    exchanges: [{request: GET /v1/environments/e1/users, query: {limit: 50}, reply: {json: {count: 0, size: 0}}}]
    result: {count: 0, truncated: false}

  - call: get_user
    with: {user_id: u1}
    exchanges:
      - {request: GET /v1/environments/e1/users/u1, query: {include: memberOfGroupNames}, reply: {json: {mfaEnabled: true}}}
    result: {mfaEnabled: true}

  - call: list_user_groups
    with: {user_id: u1}
    exchanges:
      - request: GET /v1/environments/e1/users/u1/memberOfGroups
        query: {expand: group, limit: 50}
        reply: {json: {_embedded: {groupMemberships: [{id: g1, type: DIRECT}]}}}
    result: {items: [{id: g1}]}

  - call: list_user_roles
    with: {user_id: u1}
    exchanges:
      - {request: GET /v1/environments/e1/users/u1/roleAssignments, reply: {json: {_embedded: {roleAssignments: [{id: r1}]}}}}
    result: {items: [{id: r1}]}

  - call: search_activities
    with: {user: ann, action: USER.ACCESS_ALLOWED, since: "2026-01-01", until: "2026-01-02"}
    exchanges:
      - request: GET /v1/environments/e1/activities
        query:
          filter: >-
            recordedat gt "2026-01-01T00:00:00Z" and recordedat lt "2026-01-02T00:00:00Z"
            and actors.user.name eq "ann" and action.type eq "USER.ACCESS_ALLOWED"
          limit: 50
        reply: {json: {_embedded: {activities: [{id: a1}]}}}
    result: {items: [{id: a1}]}

  - call: list_user_sessions
    with: {user_id: u1}
    exchanges: [{request: GET /v1/environments/e1/users/u1/sessions, reply: {json: {_embedded: {sessions: [{id: s1}]}}}}]
    result: {_embedded: {sessions: [{id: s1}]}}

  - call: revoke_session
    with: {user_id: u1, session_id: s1}
    exchanges: [{request: DELETE /v1/environments/e1/users/u1/sessions/s1, reply: {status: 204}}]
    result: {status: 204}

  - call: disable_user
    with: {user_id: u1}
    exchanges: [{request: PUT /v1/environments/e1/users/u1/enabled, json: {enabled: false}, reply: {json: {enabled: false}}}]
    result: {enabled: false}

  - call: disable_user
    with: {user_id: u9}
    exchanges:
      - request: PUT /v1/environments/e1/users/u9/enabled
        json: {enabled: false}
        reply: {status: 404, json: {id: x1, code: NOT_FOUND, message: no such user}}
    state: failed
    reason: no such user

  - call: enable_user
    with: {user_id: u1}
    exchanges: [{request: PUT /v1/environments/e1/users/u1/enabled, json: {enabled: true}, reply: {json: {enabled: true}}}]
    result: {enabled: true}

  - call: unlock_user
    with: {user_id: u1}
    exchanges:
      - request: POST /v1/environments/e1/users/u1
        headers: {Content-Type: application/vnd.pingidentity.account.unlock+json}
        reply: {json: {account: {status: OK}}}
    result: {account: {status: OK}}

  - call: remove_from_group
    with: {user_id: u1, group_id: g1}
    exchanges: [{request: DELETE /v1/environments/e1/users/u1/memberOfGroups/g1, reply: {status: 204}}]
    result: {status: 204}

  - call: add_to_group
    with: {user_id: u1, group_id: g1}
    exchanges: [{request: POST /v1/environments/e1/users/u1/memberOfGroups, json: {id: g1}, reply: {status: 201, json: {id: g1}}}]
    result: {id: g1}
