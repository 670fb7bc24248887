kind: Adapter
name: barracuda-waf
product: Barracuda Web Application Firewall
description: Web application firewall (WAF).
sources:
  - name: barracudanetworks/waf-automation
    revision: "f068eb1"
    files:
      - waf-api/openapi-spec/v11.0.0/v3.2/Access_Logs.json
      - waf-api/openapi-spec/v11.0.0/v3.2/Audit_Logs.json
      - waf-api/openapi-spec/v11.0.0/v3.2/Locked_Out_Clients.json
      - waf-api/openapi-spec/v11.0.0/v3.2/Login.json
      - waf-api/openapi-spec/v11.0.0/v3.2/Logout.json
      - waf-api/openapi-spec/v11.0.0/v3.2/Network_ACL.json
      - waf-api/openapi-spec/v11.0.0/v3.2/Service.json
      - waf-api/openapi-spec/v11.0.0/v3.2/Service_basic_security.json
      - waf-api/openapi-spec/v11.0.0/v3.2/Web_Firewall_Logs.json
  - {name: barracudanetworks/terraform-provider-barracudawaf, revision: "8c6b312", files: [barracudawaf/barracudawaf.go]}
checked: >-
  Requests checked by script against the vendor's specifications, apart from limit and offset on logs, which only its
  manual names. The specifications show no replies. Objects are read from data, as in the manual and the vendor's
  Terraform provider. Unconfirmed: the shape of logs and lockouts, and which network group a new ACL joins.
omitted:
  - A time range for logs, since the specification does not say how a time is written.
  - Cookies and session ids in logs, and the old and new values in the audit log, which may hold secrets.
  - Changes to security policies and URL rules.

hosts:
  api: {description: "The management address, such as https://waf.example.com:8443."}
credentials:
  username: {description: An administrator with access to the API., secret: false}
  password: {description: The administrator's password.}
auth:
  - login:
      - request: POST /restapi/v3.2/login
        json: {username: "{{ credentials.username }}", password: "{{ credentials.password }}"}
        keep: {token: body.token}
    headers: {Authorization: '{{ basic(session.token, "") }}'}
    logout: {request: DELETE /restapi/v3.2/logout}
errors:
  - {when: status >= 400 && status != 401 && status != 429 && status < 500 && has(body.msg), message: "{{ body.msg }}"}
test: {operation: list_services, arguments: {limit: 1}}

# A reply may carry a login token, which no operation returns.
operations:
  search_attack_logs:
    description: Search the WAF's logs for attacks on web applications, such as SQL injection or XSS, and blocked requests.
    effect: read
    parameters:
      ip: &client {description: The client's IP address., format: ipv4}
      domain: &site {description: The host name of the web site that was asked for.}
      action: {description: Only requests that met this action., enum: [DENY, LOG, CLOAK, REDIRECT]}
    steps:
      - &listing
        request: GET /restapi/v3.2/web-firewall-logs
        query:
          <<: &page {limit: "{{ page.size }}", offset: "{{ page.offset }}"}
          parameters: id,time,client-ip,country-code,service-name,host,method,url,query-string,user-agent,attack,attack-category,attack-detail,rule,severity,action
          filters:
            $json:
              - &by_client {$if: args.ip, field: client-ip, operators: is equal to, values: ["{{ args.ip }}"]}
              - &by_site {$if: args.domain, field: host, operators: is equal to, values: ["{{ args.domain }}"]}
              - {$if: args.action, field: action, operators: in (comma-separated), values: ["{{ args.action }}"]}
        # Version 1 of the API has logs in value. No source shows where version 3 has them.
        items: "has(body.value) ? body.value : type(body.data) == map ? values(body.data) : body.data"
        paging: {style: offset}

  search_access_logs:
    description: Search the WAF's access logs for the web requests that a client made or a web site received.
    effect: read
    parameters:
      ip: *client
      domain: *site
    steps:
      - <<: *listing
        request: GET /restapi/v3.2/access-logs
        query:
          <<: *page
          parameters: id,time,client-ip,country,service-name,host,method,url,query-string,user-agent,authenticated-user,response-type,bytes-sent
          filters: {$json: [*by_client, *by_site]}

  search_audit_logs:
    description: Search the WAF's audit log for administrators' logins and configuration changes.
    effect: read
    parameters:
      admin: {description: The administrator's name.}
    steps:
      - <<: *listing
        request: GET /restapi/v3.2/audit-logs
        query:
          <<: *page
          parameters: id,time,admin,role,login-ip,transaction-type,change-type,object-type,object-name,variable
          filters: {$json: [{$if: args.admin, field: admin, operators: is equal to, values: ["{{ args.admin }}"]}]}

  list_services:
    description: List the web applications and sites that the WAF protects, with their addresses and ports.
    effect: read
    steps:
      - <<: *listing
        request: GET /restapi/v3.2/services
        query: *page
        items: &objects values(body.?data.orValue({}))
        each:
          name: "{{ row.name }}"
          type: "{{ row.type }}"
          ip: '{{ row["ip-address"] }}'
          port: "{{ row.port }}"
          status: "{{ row.status }}"
          comments: "{{ row.comments }}"

  get_service_security:
    description: Get a web application's WAF policy, and whether it is in active (blocking) or passive (logging) mode.
    effect: read
    parameters:
      service: &service {description: "The service's name, as list_services shows it.", required: true}
    steps:
      - request: GET /restapi/v3.2/services/{{ args.service }}/basic-security
    result: "{{ body.data }}"

  set_service_mode:
    description: Switch a web application's WAF protection to active mode, which blocks attacks, or passive, which only logs them.
    effect: write
    parameters:
      service: *service
      mode: {description: The new mode., required: true, enum: [Active, Passive]}
    steps:
      - request: PUT /restapi/v3.2/services/{{ args.service }}/basic-security
        json: {mode: "{{ args.mode }}"}
    result: {service: "{{ args.service }}", mode: "{{ args.mode }}"}

  list_network_acls:
    description: List the WAF's network ACLs, which block or allow IP addresses, with their priorities.
    effect: read
    limit: 200
    steps:
      - {request: GET /restapi/v3.2/network-acls, items: *objects, more: "false"}

  block_ip:
    description: Block an attacker's IPv4 address at the WAF, with a network ACL that rejects its traffic.
    effect: write
    undo: {call: unblock_ip}
    parameters:
      ip: &ip {description: The IPv4 address., required: true, format: ipv4, pattern: '^\d{1,3}(\.\d{1,3}){3}$'}
      priority: {type: integer, description: The rule's priority; list_network_acls shows those in use., required: true}
      comment: {description: The reason.}
    steps:
      - request: POST /restapi/v3.2/network-acls
        json:
          name: &acl block-{{ args.ip.replace(".", "-") }}
          priority: "{{ args.priority }}"
          action: REJECT
          status: "Yes"
          ip-version: IPv4
          protocol: ALL-PROTOCOLS
          source-address: "{{ args.ip }}"
          source-netmask: 255.255.255.255
          enable-logging: "On"
          comments: "{{ args.comment }}"
    result: {blocked: "{{ args.ip }}", acl: *acl}

  unblock_ip:
    description: Unblock an IPv4 address at the WAF, by deleting the network ACL that block_ip made.
    effect: write
    idempotent: true
    parameters:
      ip: *ip
    steps:
      - request: DELETE /restapi/v3.2/network-acls/block-{{ args.ip.replace(".", "-") }}
        errors: [{when: status == 404 && body != null, means: done}]
    result: {unblocked: "{{ args.ip }}", changed: "{{ status != 404 }}"}

  list_locked_out_clients:
    description: List the client IP addresses and fingerprints that the WAF has locked out.
    effect: read
    parameters:
      service: {description: Only those of this service.}
    steps:
      - request: GET /restapi/v3.2/locked-out-clients
        query: {services: "{{ args.service }}"}
    result: {$first: ["{{ body.data }}", '{{ merge(body, {"token": ""}) }}']}

  release_client:
    description: Release a client that the WAF has locked out, so that it can reach the web application again.
    effect: write
    parameters:
      # The pattern keeps out all-clients, which would release everyone.
      client: {description: The client's IP address or fingerprint., required: true, pattern: "^[0-9a-fA-F:.]+$"}
      service: {description: "The service's name, or all-services for every one.", required: true, pattern: "^[^,]+$"}
    steps:
      - request: DELETE /restapi/v3.2/locked-out-clients
        query: {client: "{{ args.client }}", services: "{{ args.service }}"}
    result: {released: "{{ args.client }}", service: "{{ args.service }}"}
