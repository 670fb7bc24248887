kind: Adapter
name: cybereason
product: Cybereason
description: Endpoint detection and response.
sources:
  - name: splunk-soar-connectors/cybereason
    revision: "feb8384"
    files: [cybereason_session.py, cybereason_connector.py, cybereason_query_actions.py, cybereason_poller.py, cybereason_consts.py]
  - name: demisto/content
    revision: "01575c7b"
    files: [Packs/Cybereason/Integrations/Cybereason/Cybereason.py]
  - name: demisto/content
    revision: "12f0ef72"
    files: [Packs/Cybereason/Integrations/Cybereason/test_files/responses_raw_data.py]
checked: >-
  Requests compared by reading with the vendor's connector and a third party's client. They differ twice, and this follows
  the second: it spells the remediated state CLOSED, not CLOSE, and names no initiating user when it kills a process.
omitted:
  - Comments on a Malop, whose body is bare text.
  - Later pages of sensors, and a search by internal address. The sources send only offset 0 and the external address.
  - The progress of a remediation. kill_process returns its first status, which may be pending.
  - Signing in with a client certificate or a second factor.

hosts:
  api: {description: "The URL of your console, with its port."}
credentials:
  username: {description: An API user., secret: false}
  password: {description: The user's password.}
auth:
  - login:
      - request: POST /login.html
        form: {username: "{{ credentials.username }}", password: "{{ credentials.password }}"}
        reply: text
        accept: [302]
        keep: {cookie: cookies.JSESSIONID}
errors:
  - when: has(body.message) && body.status != "SUCCESS"
    message: "{{ body.status }} {{ body.message }}"
  - when: body.status == "PARTIAL_SUCCESS" || body.failures > 0
    message: {$join: ", with ", $of: ["Cybereason reports {{ body.status }}", "{{ body.failures }} failures"]}
    means: partial
  - when: >-
      text.matches('"totalValues": *(10[1-9]|1[1-9][0-9]|[2-9][0-9]{2}|[0-9]{4,})')
    message: a property or a relation has more than the 100 values that are listed
    means: partial
test: {operation: search_sensors, arguments: {limit: 1}}

operations:
  list_malops:
    description: List the Malops, which are malicious operations or alerts on endpoints, with their status, machines and users.
    effect: read
    parameters:
      since: {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 7d}
      until: {description: The latest time., format: date-time, default: now}
    steps:
      - request: POST /rest/detection/inbox
        json: {startTime: "{{ millis(moment(args.since)) }}", endTime: "{{ millis(moment(args.until)) }}"}
        items: body.malops
        total: size(body.malops)

  get_malop_processes:
    description: Get the details of the suspect processes in a Malop, such as command line, hash, user and machine.
    effect: read
    parameters:
      malop_id: &malop {description: The GUID of the Malop., required: true, pattern: "^\\S+$"}
    steps:
      - &search
        request: POST /rest/visualsearch/query/simple
        json:
          <<: &limits
            templateContext: SPECIFIC
            totalResultLimit: "{{ args.limit }}"
            perGroupLimit: "{{ args.limit }}"
            perFeatureLimit: 100
            queryTimeout: 120000
          queryPath:
            - requestedType: MalopProcess
              filters: []
              guidList: ["{{ args.malop_id }}"]
              connectionFeature: {elementInstanceType: MalopProcess, featureName: suspects}
            - {requestedType: Process, filters: [], isResult: true}
          customFields: [elementDisplayName, commandLine, creationTime, endTime, calculatedUser, ownerMachine, parentProcess,
                         imageFile.sha1String, imageFile.md5String, imageFile.maliciousClassificationType]
        items: values(body.data.resultIdToElementDataMap)
        each:
          guid: "{{ row.guidString }}"
          malicious: "{{ row.isMalicious }}"
          suspicions: "{{ row.suspicions }}"
          properties: "{{ unwrap(row.simpleValues, 'values') }}"
          related: "{{ unwrap(row.elementValues, 'elementValues') }}"
        total: body.data.totalPossibleResults

  update_malop:
    description: Close or reopen a Malop, or mark it as a false positive or as to be reviewed.
    effect: write
    parameters:
      malop_id: *malop
      status:
        description: The new state. TODO is to review, OPEN is under investigation, FP is not relevant, CLOSED is remediated.
        required: true
        enum: [UNREAD, TODO, OPEN, FP, CLOSED, REOPEN]
    steps:
      - request: POST /rest/crimes/status
        json: "{{ {args.malop_id: args.status} }}"
        errors: [{when: body.status != "SUCCESS", message: "{{ body.message }}"}]

  search_sensors:
    description: Find machines, laptops and servers by host name or external IP address, with their sensor and its state.
    effect: read
    parameters:
      hostname: {description: The name of the machine., format: hostname}
      ip: {description: The machine's external IP address., format: ipv4}
    steps:
      - request: POST /rest/sensors/query
        json:
          limit: "{{ args.limit }}"
          offset: 0
          filters:
            $first:
              - - {$if: args.hostname, fieldName: machineName, operator: Equals, values: ["{{ args.hostname }}"]}
                - {$if: args.ip, fieldName: externalIpAddress, operator: Equals, values: ["{{ args.ip }}"]}
              - []
        items: "body.totalResults == 0 ? [] : body.sensors"
        total: body.totalResults
        more: body.hasMoreResults

  search_files:
    description: Find the machines that have a file, by its MD5 or SHA-1 hash, with its path, signature and reputation.
    effect: read
    parameters:
      hash: {description: The MD5 or SHA-1 hash of the file., required: true, pattern: "^([0-9a-fA-F]{32}|[0-9a-fA-F]{40})$"}
    steps:
      - <<: *search
        json:
          <<: *limits
          queryPath:
            - requestedType: File
              filters:
                - facetName: "{{ size(args.hash) == 32 ? 'md5String' : 'sha1String' }}"
                  filterType: ContainsIgnoreCase
                  values: ["{{ args.hash }}"]
              isResult: true
          customFields: [elementDisplayName, correctedPath, ownerMachine, md5String, sha1String, maliciousClassificationType,
                         isSigned, signatureVerified, companyName, createdTime]

  search_users:
    description: Look up a user account seen on endpoints, with its domain and the machine that it last logged in to.
    effect: read
    parameters:
      user: {description: "The user's name, or a part of it.", required: true}
    steps:
      - <<: *search
        json:
          <<: *limits
          queryPath:
            - requestedType: User
              filters: [{facetName: elementDisplayName, filterType: ContainsIgnoreCase, values: ["{{ args.user }}"]}]
              isResult: true
          customFields: [elementDisplayName, domain, emailAddress, ownerMachine, isLocalSystem]

  search_domains:
    description: Check whether endpoints have resolved a domain name, and how it is classified.
    effect: read
    parameters:
      domain: {description: "The domain name, or a part of it.", required: true}
    steps:
      - <<: *search
        json:
          <<: *limits
          queryPath:
            - requestedType: DomainName
              filters: [{facetName: elementDisplayName, filterType: ContainsIgnoreCase, values: ["{{ args.domain }}"]}]
              isResult: true
          customFields: [elementDisplayName, maliciousClassificationType, isInternalDomain, everResolvedDomain]

  search_connections:
    description: Find the network connections between endpoints and an IP address, with the process and the bytes sent.
    effect: read
    parameters:
      ip: {description: The address at either end., format: ipv4, required: true}
    steps:
      - <<: *search
        json:
          <<: *limits
          queryPath:
            - {requestedType: Connection, filters: [{facetName: elementDisplayName, values: ["{{ args.ip }}"]}], isResult: true}
          customFields: [elementDisplayName, direction, serverAddress, serverPort, ownerMachine, ownerProcess,
                         aggregatedTransmittedBytesCount, aggregatedReceivedBytesCount, calculatedCreationTime]

  isolate_machine:
    description: Isolate a machine, which cuts the endpoint off from the network.
    effect: write
    undo: {call: release_machine}
    parameters: &sensor
      pylum_id: {description: The pylumId of the machine's sensor., required: true, pattern: "^\\S+$"}
    steps:
      - &isolate
        request: POST /rest/monitor/global/commands/isolate
        json: {pylumIds: ["{{ args.pylum_id }}"]}
        errors:
          - when: status == 200 && type(body) == map && !values(body).exists(one, one == "Succeeded")
            message: "the sensor did not confirm it: {{ text }}"
            means: unknown

  release_machine:
    description: Release a machine from isolation, so that it can use the network again.
    effect: write
    undo: {call: isolate_machine}
    parameters: *sensor
    steps: [{<<: *isolate, request: POST /rest/monitor/global/commands/un-isolate}]

  kill_process:
    description: Ask a machine's sensor to kill a malicious process that belongs to a Malop.
    effect: write
    destructive: true
    parameters:
      malop_id: *malop
      machine_id: {description: The GUID of the machine., required: true, pattern: "^\\S+$"}
      process_id: {description: The GUID of the process., required: true, pattern: "^\\S+$"}
    steps:
      - request: POST /rest/remediate
        json:
          malopId: "{{ args.malop_id }}"
          actionsByMachine: "{{ {args.machine_id: [{'targetId': args.process_id, 'actionType': 'KILL_PROCESS'}]} }}"
        errors:
          - {when: "body.statusLog.exists(one, one.status == 'FAILURE')", message: "{{ json(body.statusLog) }}"}

  block_hash:
    description: Block a file from running on endpoints, by adding its hash to the reputation blocklist.
    effect: write
    undo: {call: unblock_hash}
    parameters: &file
      md5: {description: The MD5 hash of the file., required: true, pattern: "^[0-9a-fA-F]{32}$"}
    steps:
      - request: POST /rest/classification/update
        json: [{keys: ["{{ args.md5 }}"], maliciousType: blacklist, prevent: true, remove: false}]
        errors: &not_classified [{when: body.outcome != "success", message: "{{ text }}"}]

  unblock_hash:
    description: Unblock a file on endpoints, by removing the custom reputation of its hash.
    effect: write
    parameters: *file
    steps:
      - request: POST /rest/classification/update
        json: [{keys: ["{{ args.md5 }}"], maliciousType: null, prevent: false, remove: true}]
        errors: *not_classified
