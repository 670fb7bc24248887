kind: Adapter
name: palo-alto-panos
product: Palo Alto Networks PAN-OS
description: Next-generation firewall.
sources:
  - {name: kevinsteves/pan-python, revision: "e9c9c64", files: [lib/pan/xapi.py, doc/pan.xapi.rst, tests/test_xapi_fw_pano_log.py]}
  - {name: PaloAltoNetworks/pan-os-python, revision: "92ed648", files: [panos/base.py, panos/userid.py, panos/policies.py]}
checked: >-
  Each operation compared with what the vendor's SDK sends to a loopback server. They differ only in XML spelling,
  page size and a show-all of no. The SDK does not show the fields of a log filter; addr.src and addr.dst follow other
  public clients.
  Untagging a user was only read.
omitted:
  - Changes to the configuration, since a commit would also apply other administrators' pending changes.
  - A time range for logs, which the firewall reads in its own time zone; give receive_time in filter.
  - Panorama's device groups, and the rules that Panorama pushes to a firewall.

hosts:
  api: {description: "The firewall's management address, such as https://firewall.example.com."}
settings:
  vsys: {description: The virtual system., default: vsys1}
  block_tag: {description: "The tag of block_ip. A deny rule must match it, through a dynamic address group.", default: blocked}
credentials:
  api_key: {description: An API key.}
  username: {description: "With password, in place of api_key.", secret: false}
  password: {description: The administrator's password.}
auth:
  - form: {key: "{{ credentials.api_key }}"}
  - login:
      - request: POST /api/
        form: {type: keygen, user: "{{ credentials.username }}", password: "{{ credentials.password }}"}
        keep: {key: body.response.result.key}
    lifetime: 24h
    form: {key: "{{ session.key }}"}
reply: xml
lists: [entry, member]
errors:
  - {when: status == 403, message: "{{ body.response.result.msg }}", means: expired}
  - when: body.response["@status"] != "success"
    message: {$first: ["{{ body.response.msg.line }}", "{{ body.response.result.msg }}", "{{ body.response.msg }}"]}
test: {operation: get_system_info}

operations:
  search_traffic_logs:
    description: Search the firewall's traffic logs for connections, allowed or denied, from or to an IP address.
    effect: read
    parameters: &log_filters
      source: {description: The source IP address or range., format: ipv4, pattern: &address "^[0-9a-fA-F:./]+$"}
      destination: {description: The destination IP address or range., format: ipv4, pattern: *address}
      filter: {description: "A further filter, as the Monitor tab takes it."}
    steps:
      - id: job
        request: POST /api/
        form: &log_job
          type: log
          log-type: traffic
          nlogs: "{{ math.least(args.limit, 5000) }}"
          query:
            $join: " and "
            $of: ["(addr.src in {{ args.source }})", "(addr.dst in {{ args.destination }})", "({{ raw(args.filter) }})"]
      - &log_results
        request: POST /api/
        form: {type: log, action: get, job-id: "{{ steps.job.body.response.result.job }}"}
        until: body.response.result.job.status == "FIN"
        items: body.response.result.log.logs.?entry
        more: size(body.response.result.log.logs.entry) >= math.least(args.limit, 5000)

  search_threat_logs:
    description: Search the firewall's threat logs for intrusions, exploits, spyware and viruses that it saw or blocked.
    effect: read
    parameters: *log_filters
    steps:
      - {id: job, request: POST /api/, form: {<<: *log_job, log-type: threat}}
      - *log_results

  search_url_logs:
    description: Search the firewall's URL filtering logs for the web sites that a host visited or was kept from.
    effect: read
    parameters: *log_filters
    steps:
      - {id: job, request: POST /api/, form: {<<: *log_job, log-type: url}}
      - *log_results

  list_security_rules:
    description: List the firewall's active security policy rules, with their zones, addresses, applications and actions.
    effect: read
    limit: 200
    steps:
      - request: POST /api/
        form:
          type: config
          action: show  # get would give the candidate configuration
          xpath: /config/devices/entry[@name='localhost.localdomain']/vsys/entry[@name={{ xpath(settings.vsys) }}]/rulebase/security/rules
        items: body.response.result.?rules.entry

  check_policy_match:
    description: Find which security rule would allow or deny traffic from one address to another.
    effect: read
    parameters:
      source: {description: The source IP address., required: true, format: ipv4}
      destination: {description: The destination IP address., required: true, format: ipv4}
      port: {type: integer, description: The destination port., minimum: 0, maximum: 65535}
      protocol: {type: integer, description: "The IP protocol's number: 6 for TCP, 17 for UDP.", default: 6}
    steps:
      - request: POST /api/
        form:
          type: op
          vsys: "{{ settings.vsys }}"
          cmd:
            $join: ""
            $of:
              - <test><security-policy-match>
              - <source>{{ xml(args.source) }}</source><destination>{{ xml(args.destination) }}</destination>
              - <protocol>{{ args.protocol }}</protocol>
              - <destination-port>{{ args.port }}</destination-port>
              - </security-policy-match></test>
        items: body.response.result.?rules.entry

  list_tagged_ips:
    description: List the IP addresses that are blocked or otherwise tagged for dynamic address groups.
    effect: read
    parameters:
      ip: {description: Only this IP address., format: ipv4}
      tag: {description: Only addresses with this tag.}
    steps:
      - request: POST /api/
        form:
          type: op
          vsys: "{{ settings.vsys }}"
          cmd:
            $join: ""
            $of:
              - <show><object><registered-ip>
              - <limit>{{ page.size }}</limit><start-point>{{ page.offset }}</start-point>
              - <tag><entry name="{{ xml(args.tag) }}"/></tag>
              - <ip>{{ xml(args.ip) }}</ip>
              - </registered-ip></object></show>
        errors: [{when: body.response.result.msg.line.outfile, message: the firewall wrote the list to a file; it needs PAN-OS 8.0 or later}]
        items: body.response.result.?entry
        each: {ip: '{{ row["@ip"] }}', tags: "{{ row.tag.member }}"}
        paging: {style: offset, first: 1, size: 500}

  block_ip:
    description: Block an IP address at the firewall at once, by giving it the tag that a deny rule matches.
    effect: write
    undo: {call: unblock_ip}
    parameters:
      ip: &ip {description: The IP address., required: true, format: ipv4, pattern: "^[0-9a-fA-F:.]+$"}
      seconds: {type: integer, description: How long the block lasts; for good if left out., minimum: 1, maximum: 2592000}
    steps:
      - request: POST /api/
        form:
          type: user-id
          vsys: "{{ settings.vsys }}"
          cmd:
            $join: ""
            $of:
              - &update <uid-message><version>1.0</version><type>update</type><payload>
              - <register><entry ip="{{ args.ip }}"><tag><member
              - ' timeout="{{ args.seconds }}"'
              - ">{{ xml(settings.block_tag) }}</member></tag></entry></register></payload></uid-message>"
        # The firewall reports a tag that is already there as an error, which its own SDK ignores.
        errors: &already_tagged
          - when: >-
              size(text.split("message=")) <= 2 && text.matches('(message="[^"]*|<line>[^<]*)already exists, ignore\\s*["<]')
            means: done
    result: {ip: "{{ args.ip }}", tagged: "{{ settings.block_tag }}", changed: &changed '{{ body.response["@status"] == "success" }}'}

  unblock_ip:
    description: Unblock an IP address at the firewall, by taking its blocking tag away.
    effect: write
    idempotent: true
    parameters:
      ip: *ip
    steps:
      - request: POST /api/
        form:
          type: user-id
          vsys: "{{ settings.vsys }}"
          cmd:
            $join: ""
            $of:
              - *update
              - <unregister><entry ip="{{ args.ip }}"><tag><member>{{ xml(settings.block_tag) }}</member></tag></entry>
              - </unregister></payload></uid-message>
        errors: &not_tagged
          - when: >-
              size(text.split("message=")) <= 2 && text.matches('(message="[^"]*|<line>[^<]*)does not exist, ignore unreg\\s*["<]')
            means: done
    result: {ip: "{{ args.ip }}", untagged: "{{ settings.block_tag }}", changed: *changed}

  tag_user:
    description: Tag a user for a dynamic user group, so that firewall rules restrict or quarantine that user.
    effect: write
    undo: {call: untag_user}
    parameters: &user_tag
      user: {description: The user's name as the firewall knows it., required: true}
      tag: {description: The tag that the group matches., required: true}
    steps:
      - request: POST /api/
        form:
          type: user-id
          vsys: "{{ settings.vsys }}"
          cmd:
            $join: ""
            $of:
              - *update
              - <register-user><entry user="{{ xml(args.user) }}"><tag><member>{{ xml(args.tag) }}</member></tag></entry>
              - </register-user></payload></uid-message>
        errors: *already_tagged
    result: {user: "{{ args.user }}", tagged: "{{ args.tag }}", changed: *changed}

  untag_user:
    description: Take a tag away from a user, so that they leave its dynamic user group.
    effect: write
    idempotent: true
    undo: {call: tag_user}
    parameters: *user_tag
    steps:
      - request: POST /api/
        form:
          type: user-id
          vsys: "{{ settings.vsys }}"
          cmd:
            $join: ""
            $of:
              - *update
              - <unregister-user><entry user="{{ xml(args.user) }}"><tag><member>{{ xml(args.tag) }}</member></tag></entry>
              - </unregister-user></payload></uid-message>
        errors: *not_tagged
    result: {user: "{{ args.user }}", untagged: "{{ args.tag }}", changed: *changed}

  get_system_info:
    description: Get the firewall's name, model, software and content versions, and uptime.
    effect: read
    steps:
      - request: POST /api/
        form: {type: op, cmd: <show><system><info/></system></show>}
    result: "{{ body.response.result.system }}"
