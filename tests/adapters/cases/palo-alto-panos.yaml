derived_from: >-
  PanXapi.keygen, log, op, show and user_id in pan-python; UserId and test_security_policy_match in pan-os-python.
server:
  credentials: {api_key: LUFRPT+key==}
each_request:
  form: {key: LUFRPT+key==}
cases:
  - call: search_traffic_logs
    with: {source: 10.0.0.0/8, filter: action eq deny, limit: 1}
    exchanges:
      - request: POST /api/
        form: {type: log, log-type: traffic, nlogs: 1, query: (addr.src in 10.0.0.0/8) and (action eq deny)}
        reply: &queued {text: <response status="success" code="19"><result><job>18</job></result></response>}
      - &poll
        request: POST /api/
        form: {type: log, action: get, job-id: 18}
        reply: {text: <response status="success"><result><job><status>ACT</status></job></result></response>}
      - &finished
        <<: *poll
        reply:
          text: >-
            <response status="success"><result><job><status>FIN</status></job>
            <log><logs count="1"><entry logid="7"><src>10.0.0.5</src></entry></logs></log></result></response>
    result: {truncated: true, items: [{"@logid": "7", src: 10.0.0.5}]}

  - call: search_threat_logs
    exchanges:
      - {request: POST /api/, form: {type: log, log-type: threat, nlogs: 50}, reply: *queued}
      - <<: *poll
        reply:
          text: <response status="success"><result><job><status>FIN</status></job><log><logs count="0"/></log></result></response>
    result: {count: 0, truncated: false}

  - call: search_url_logs
    with: {destination: 192.0.2.9}
    exchanges:
      - {request: POST /api/, form: {type: log, log-type: url, nlogs: 50, query: (addr.dst in 192.0.2.9)}, reply: *queued}
      - *finished
    result: {count: 1, truncated: false}

  - call: list_security_rules
    exchanges:
      - request: POST /api/
        form:
          type: config
          action: show
          xpath: /config/devices/entry[@name='localhost.localdomain']/vsys/entry[@name='vsys1']/rulebase/security/rules
        reply: &rule
          text: >-
            <response status="success"><result><rules><entry name="web"><to><member>dmz</member></to>
            <action>allow</action></entry></rules></result></response>
    result: {items: [{"@name": web, to: {member: [dmz]}, action: allow}]}

  - call: check_policy_match
    with: {source: 10.0.0.5, destination: 192.0.2.9, port: 443}
    exchanges:
      - request: POST /api/
        form:
          type: op
          vsys: vsys1
          cmd: "<test><security-policy-match><source>10.0.0.5</source><destination>192.0.2.9</destination>\
            <protocol>6</protocol><destination-port>443</destination-port></security-policy-match></test>"
        reply: *rule
    result: {items: [{action: allow}]}

  - call: list_tagged_ips
    with: {tag: a&b, limit: 2}
    exchanges:
      - request: POST /api/
        form:
          type: op
          vsys: vsys1
          cmd: <show><object><registered-ip><limit>2</limit><start-point>1</start-point><tag><entry name="a&amp;b"/></tag></registered-ip></object></show>
        reply:
          text: >-
            <response status="success"><result><entry ip="192.0.2.1"><tag><member>a&amp;b</member></tag></entry>
            <entry ip="192.0.2.2"/></result></response>
    result: {truncated: true, items: [{ip: 192.0.2.1, tags: [a&b]}, {ip: 192.0.2.2}]}

  - call: list_tagged_ips
    with: {limit: 600}
    exchanges:
      - request: POST /api/
        form: {type: op, vsys: vsys1, cmd: <show><object><registered-ip><limit>500</limit><start-point>1</start-point></registered-ip></object></show>}
        reply:
          text: [<response status="success"><result>, {$repeat: 500, $of: <entry ip="2001:db8::<n>"/>}, </result></response>]
      - request: POST /api/
        form: {type: op, vsys: vsys1, cmd: <show><object><registered-ip><limit>500</limit><start-point>501</start-point></registered-ip></object></show>}
        reply: {text: <response status="success"><result/></response>}
    result: {count: 500, truncated: false}

  - call: block_ip
    with: {ip: 192.0.2.9, seconds: 600}
    exchanges:
      - request: POST /api/
        form:
          type: user-id
          vsys: vsys1
          cmd: "<uid-message><version>1.0</version><type>update</type><payload><register><entry ip=\"192.0.2.9\"><tag>\
            <member timeout=\"600\">blocked</member></tag></entry></register></payload></uid-message>"
        reply: &success {text: <response status="success"><result><uid-response/></result></response>}
    result: {ip: 192.0.2.9, tagged: blocked}

  - call: block_ip
    with: {ip: 192.0.2.9}
    exchanges:
      - request: POST /api/
        form: {type: user-id, vsys: vsys1, cmd: {$regex: .*<member>blocked</member>.*}}
        reply:
          text: >-
            <response status="error"><msg><line><uid-response><payload><register>
            <entry ip="192.0.2.9" message="Failed to register"/></register></payload></uid-response></line></msg></response>
    state: failed
    reason: Failed to register

  - call: unblock_ip
    with: {ip: 192.0.2.9}
    exchanges:
      - request: POST /api/
        form:
          type: user-id
          vsys: vsys1
          cmd: "<uid-message><version>1.0</version><type>update</type><payload><unregister><entry ip=\"192.0.2.9\"><tag>\
            <member>blocked</member></tag></entry></unregister></payload></uid-message>"
        reply: *success
    result: {untagged: blocked}

  - call: tag_user
    with: {user: 'corp\a"/><x', tag: risky}
    exchanges:
      - request: POST /api/
        form:
          type: user-id
          vsys: vsys1
          cmd: "<uid-message><version>1.0</version><type>update</type><payload><register-user>\
            <entry user=\"corp\\a&quot;/&gt;&lt;x\"><tag><member>risky</member></tag></entry></register-user></payload></uid-message>"
        reply: *success
    result: {tagged: risky}

  - call: untag_user
    with: {user: 'corp\a"/><x', tag: risky}
    exchanges:
      - request: POST /api/
        form:
          type: user-id
          vsys: vsys1
          cmd: "<uid-message><version>1.0</version><type>update</type><payload><unregister-user>\
            <entry user=\"corp\\a&quot;/&gt;&lt;x\"><tag><member>risky</member></tag></entry></unregister-user></payload></uid-message>"
        reply: *success
    result: {untagged: risky}

  - call: get_system_info
    server:
      credentials: {username: ana, password: the-password}
    sign_in:
      - request: POST /api/
        form: {type: keygen, user: ana, password: the-password}
        reply: {text: <response status="success"><result><key>generated-key</key></result></response>}
    exchanges:
      - request: POST /api/
        form: {type: op, cmd: <show><system><info/></system></show>, key: generated-key}
        reply: {text: <response status="success"><result><system><hostname>fw1</hostname></system></result></response>}
    result: {hostname: fw1}

  - call: block_ip
    with: {ip: 0.0.0.0/0}
    exchanges: []
    state: failed
    reason: the arguments do not fit

  - call: block_ip
    with: {ip: 192.0.2.9, seconds: 2592001}
    exchanges: []
    state: failed
    reason: the arguments do not fit
