derived_from: >-
  The v3.2 specifications of firmware 11.0.0; the login, header and envelope in the Terraform provider; the vendor's
  manual for limit and offset on logs, and for a token that ends in a line break. The shapes of logs and lockouts are guesses.
server: {credentials: {username: admin, password: waf-password}}
sign_in:
  - request: POST /restapi/v3.2/login
    json: {username: admin, password: waf-password}
    reply: {json: {token: "waf-token\n"}}
each_request:
  headers: &signed {Authorization: Basic d2FmLXRva2VuCjo=}
sign_out:
  - {request: DELETE /restapi/v3.2/logout, headers: *signed, reply: {status: 202, json: {msg: Done}}}
cases:
  - call: search_attack_logs
    with: {ip: 203.0.113.9, action: DENY, limit: 200}
    exchanges:
      - request: GET /restapi/v3.2/web-firewall-logs
        query: &attacks
          limit: 100
          offset: 0
          parameters: &fields {$regex: 'id(,(?!cookie|session-id|old-value|new-value)[a-z-]+)+'}
          filters:
            $json:
              - {field: client-ip, operators: is equal to, values: [203.0.113.9]}
              - {field: action, operators: in (comma-separated), values: [DENY]}
        reply: {json: {data: {$repeat: 100, $of: {id: a<n>}}}}
      - {request: GET /restapi/v3.2/web-firewall-logs, query: {<<: *attacks, offset: 100}, reply: {json: {data: [{id: b}]}}}
    result: {count: 101, truncated: false}

  - call: search_attack_logs
    exchanges:
      - request: GET /restapi/v3.2/web-firewall-logs
        query: {limit: 50, offset: 0, parameters: *fields}
        reply: {json: {elsewhere: [{id: a}]}}
    state: failed
    reason: not of the expected shape

  - call: search_access_logs
    with: {domain: shop.example}
    exchanges:
      - request: GET /restapi/v3.2/access-logs
        query: {limit: 50, offset: 0, parameters: *fields, filters: {$json: [{field: host, operators: is equal to, values: [shop.example]}]}}
        reply: {json: {data: {a: {url: /cart}}}}
    result: {items: [{url: /cart}]}

  - call: search_audit_logs
    with: {admin: ana}
    exchanges:
      - request: GET /restapi/v3.2/audit-logs
        query: {limit: 50, offset: 0, parameters: *fields, filters: {$json: [{field: admin, operators: is equal to, values: [ana]}]}}
        reply: {json: {value: [{admin: ana}]}}
    result: {count: 1}

  - call: list_services
    exchanges:
      - request: GET /restapi/v3.2/services
        query: {limit: 50, offset: 0}
        reply: {json: {token: another, object: Service, data: {shop: {name: shop, ip-address: 10.0.0.8, port: "443"}}}}
    result: {token: null, items: [{name: shop, ip: 10.0.0.8}]}

  - call: get_service_security
    with: {service: shop}
    exchanges:
      - {request: GET /restapi/v3.2/services/shop/basic-security, reply: {json: {token: another, data: {shop: {mode: Passive}}}}}
    result: {token: null, shop: {mode: Passive}}

  - call: set_service_mode
    with: {service: shop, mode: Active}
    exchanges:
      - {request: PUT /restapi/v3.2/services/shop/basic-security, json: {mode: Active}, reply: &done {json: {token: another, msg: Done}}}
    result: {token: null, mode: Active}

  - call: list_network_acls
    exchanges: [{request: GET /restapi/v3.2/network-acls, reply: {json: {data: {office: {name: office, priority: 1}}}}}]
    result: {truncated: false, items: [{name: office}]}

  - call: list_network_acls
    exchanges: [{request: GET /restapi/v3.2/network-acls, reply: {json: {token: another, object: Network ACL}}}]
    result: {count: 0, truncated: false}

  - call: block_ip
    with: {ip: 203.0.113.9, priority: 2, comment: scanner}
    exchanges:
      - request: POST /restapi/v3.2/network-acls
        json:
          name: block-203-0-113-9
          priority: 2
          action: REJECT
          status: "Yes"
          ip-version: IPv4
          protocol: ALL-PROTOCOLS
          source-address: 203.0.113.9
          source-netmask: 255.255.255.255
          enable-logging: "On"
          comments: scanner
        reply: {status: 201, json: {token: another, id: block-203-0-113-9}}
    result: {token: null, acl: block-203-0-113-9}

  - call: unblock_ip
    with: {ip: 203.0.113.9}
    exchanges: [{request: DELETE /restapi/v3.2/network-acls/block-203-0-113-9, reply: *done}]
    result: {unblocked: 203.0.113.9}

  - call: unblock_ip
    with: {ip: 203.0.113.7}
    exchanges:
      - {request: DELETE /restapi/v3.2/network-acls/block-203-0-113-7, reply: {status: 404, json: {msg: There is no such rule}}}
    result: {unblocked: 203.0.113.7, changed: false}

  - call: unblock_ip
    with: {ip: 203.0.113.7}
    exchanges:
      - {request: DELETE /restapi/v3.2/network-acls/block-203-0-113-7, reply: {status: 400, json: {msg: The rule is in use}}}
    state: failed
    reason: "Bad Request: The rule is in use"

  - call: list_locked_out_clients
    with: {service: shop}
    exchanges:
      - {request: GET /restapi/v3.2/locked-out-clients, query: {services: shop}, reply: {json: {data: {shop: [203.0.113.9]}}}}
    result: {shop: [203.0.113.9]}

  - call: list_locked_out_clients
    exchanges: [{request: GET /restapi/v3.2/locked-out-clients, reply: {json: {token: another, shop: [203.0.113.9]}}}]
    result: {token: "", shop: [203.0.113.9]}

  - call: release_client
    with: {client: 203.0.113.9, service: shop}
    exchanges:
      - {request: DELETE /restapi/v3.2/locked-out-clients, query: {client: 203.0.113.9, services: shop}, reply: *done}
    result: {released: 203.0.113.9}

  - call: release_client
    with: {client: 203.0.113.9}
    sign_in: []
    exchanges: []
    sign_out: []
    state: failed
    reason: the arguments do not fit

  - call: release_client
    with: {client: all-clients, service: shop}
    sign_in: []
    exchanges: []
    sign_out: []
    state: failed
    reason: the arguments do not fit
