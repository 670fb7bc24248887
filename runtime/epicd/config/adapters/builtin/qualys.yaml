kind: Adapter
name: qualys
product: Qualys VMDR
description: Vulnerability management, detection and response.
sources:
  - {name: Qualys/qPyMultiThread, revision: "9d7c67b", files: [lib/APIRequest.py, qPyMultiThread.py]}
  - name: Qualys/community
    revision: "b1e4e7a"
    files: [Qualys API Postman Collection/Qualys API Collection v3.0.postman_collection.json]
  - name: 0x41424142/qualysdk
    revision: "226ff59"
    files:
      - qualysdk/base/call_schemas/vmdr_schema.py
      - qualysdk/base/call_api.py
      - qualysdk/vmdr/base/helpers.py
      - qualysdk/vmdr/query_kb.py
      - qualysdk/vmdr/vmscans.py
      - docs/vmdr.md
  - name: elastic/integrations
    revision: "05744eba"
    files: [packages/qualys_vmdr/data_stream/asset_host_detection/agent/stream/input.yml.hbs]
checked: >-
  Methods, paths and parameter names checked against the call tables of qualysdk, a community SDK. The vendor's older
  samples use version 2.0 and confirm the sign-in, errors, host and detection lists and scan launch. Versions 3.0 and
  5.0 follow qualysdk alone. Which scanner is used if none is named is unconfirmed.
omitted:
  - A search by host name, for which these routes have no filter.
  - The raw results of a detection, which can quote a password that a scan found.
  - A filter for cancelled scans, which qualysdk spells in two ways.
  - Authentication records, reports, patch jobs and the purging of hosts.

hosts:
  api: {description: "The API server of your platform, such as https://qualysapi.qualys.com."}
credentials:
  username: {description: A user with API access., secret: false}
  password: {description: The user's password.}
auth:
  - headers: {Authorization: "{{ basic(credentials.username, credentials.password) }}"}
headers: {X-Requested-With: epicd}
reply: xml
lists:
  - HOST_LIST/HOST
  - DETECTION_LIST/DETECTION
  - CVE_DETECTION_LIST/CVE_DETECTION
  - VULN_LIST/VULN
  - CVE_LIST/CVE
  - SCAN_LIST/SCAN
  - ITEM_LIST/ITEM
  - TAGS/TAG
errors:
  - when: status == 409 && text.contains("cannot be run again")
    message: &reason "{{ body.SIMPLE_RETURN.RESPONSE.TEXT }}"
    means: busy
  - {when: body.SIMPLE_RETURN.RESPONSE.CODE, message: *reason}
  - when: body.GENERIC_RETURN.RETURN["@status"] == "FAILED"
    message: '{{ body.GENERIC_RETURN.RETURN["#text"] }}'
    means: unknown
test: {operation: search_hosts, arguments: {limit: 1}}

operations:
  search_hosts:
    description: Find scanned hosts and assets by IP address, with their name, system, tags, TruRisk score and last scan.
    effect: read
    parameters:
      ip: &ip {description: "An IP address, a range such as 10.0.0.1-10.0.0.99, or several with commas.", format: ipv4}
      min_risk: {type: integer, description: The lowest TruRisk score., minimum: 0}
      not_scanned_since: {description: "Only hosts with no scan since this time, or for this long, such as 30d.", format: date-time}
    steps:
      - request: GET /api/3.0/fo/asset/host/
        query:
          action: list
          details: All
          show_tags: 1
          show_trurisk: 1
          ips: "{{ args.ip }}"
          trurisk_min: "{{ args.min_risk }}"
          no_vm_scan_since: "{{ moment(args.not_scanned_since) }}"
          truncation_limit: "{{ page.size }}"
        # A warning with a URL only leads to the next page.
        errors: &warned
          - when: status == 200 && cel.bind(warning, values(body)[0].RESPONSE.WARNING, !has(warning.URL))
            message: "Qualys warns: {{ values(body)[0].RESPONSE.WARNING.TEXT }}"
            means: partial
        items: body.HOST_LIST_OUTPUT.RESPONSE.?HOST_LIST.HOST
        paging: {style: link, link: body.HOST_LIST_OUTPUT.RESPONSE.WARNING.URL}

  search_detections:
    description: List the vulnerabilities detected on a host, or the hosts that have a QID, by IP address, severity or status.
    effect: read
    limit: 10  # hosts, each with all its detections
    parameters:
      ip: *ip
      qid: {type: integer, description: Only this vulnerability.}
      severities: {type: array, of: integer, description: "Only these severities; 5 is the worst.", minimum: 1, maximum: 5}
      statuses: &statuses
        type: array
        description: Only detections in these states.
        enum: [New, Active, Re-Opened, Fixed]
        default: [New, Active, Re-Opened]
    steps:
      - request: GET /api/5.0/fo/asset/host/vm/detection/
        query:
          action: list
          show_results: 0
          show_qds: 1
          ips: "{{ args.ip }}"
          qids: "{{ args.qid }}"
          severities: {$join: ",", $of: "{{ args.severities }}"}
          status: &status {$join: ",", $of: "{{ args.statuses }}"}
          truncation_limit: "{{ page.size }}"
        errors: *warned
        items: body.HOST_LIST_VM_DETECTION_OUTPUT.RESPONSE.?HOST_LIST.HOST
        paging: {style: link, link: body.HOST_LIST_VM_DETECTION_OUTPUT.RESPONSE.WARNING.URL}

  list_hosts_with_cve:
    description: List the hosts that are affected by a CVE.
    effect: read
    parameters:
      cve: &cve {description: "The CVE id, such as CVE-2024-3094.", required: true, pattern: '^CVE-\d{4}-\d+$'}
      statuses: *statuses
    steps:
      - request: GET /api/3.0/fo/asset/host/vm/cve_detection/
        query: {action: list, cve: "{{ args.cve }}", status: *status, truncation_limit: "{{ page.size }}"}
        errors: *warned
        items: body.HOST_LIST_CVE_VM_DETECTION_OUTPUT.RESPONSE.?HOST_LIST.HOST
        each:
          ID: "{{ row.ID }}"
          IP: "{{ row.IP }}"
          DNS: "{{ row.DNS }}"
          OS: "{{ row.OS }}"
          DETECTIONS: >-
            {{ row.CVE_DETECTION_LIST.CVE_DETECTION.map(one, {?"QID": one.?ASSOCIATED_QID, ?"TITLE": one.?QID_TITLE,
            ?"STATUS": one.?STATUS, ?"LAST_FOUND": one.?LAST_FOUND_DATETIME}) }}
        paging: {style: link, link: body.HOST_LIST_CVE_VM_DETECTION_OUTPUT.RESPONSE.WARNING.URL}

  get_vulnerability:
    description: Explain one vulnerability by its QID from the KnowledgeBase, with its CVEs, impact and how to fix it.
    effect: read
    parameters:
      qid: {type: integer, description: The QID of the vulnerability., required: true}
    steps:
      - request: GET /api/3.0/fo/knowledge_base/vuln/
        query: {action: list, details: All, ids: "{{ args.qid }}"}
    result: "{{ body.KNOWLEDGE_BASE_VULN_LIST_OUTPUT.RESPONSE.VULN_LIST.VULN[0] }}"

  get_cve_score:
    description: Get the Qualys Vulnerability Score (QVS) of a CVE and the factors behind it, to decide how urgent a patch is.
    effect: read
    parameters:
      cve: *cve
    steps:
      - request: GET /api/3.0/fo/knowledge_base/qvs/
        query: {action: list, details: All, cve: "{{ args.cve }}"}
        reply: json
        errors: [{when: body.error, message: "{{ body.error }}"}]
    result: "{{ body[args.cve] }}"

  list_scans:
    description: List recent vulnerability scans, with their targets and whether each is running, finished or failed.
    effect: read
    parameters:
      state: {description: Only scans in this state., enum: [Running, Paused, Finished, Error, Queued, Loading]}
      since: {description: "The earliest launch, or how long ago, such as 7d.", format: date-time, default: 30d}
    steps:
      - request: GET /api/2.0/fo/scan/
        query: {action: list, state: "{{ args.state }}", launched_after_datetime: "{{ moment(args.since) }}"}
        items: body.SCAN_LIST_OUTPUT.RESPONSE.?SCAN_LIST.SCAN

  launch_scan:
    description: Launch a vulnerability scan of some IP addresses, as to rescan a host after a patch.
    effect: write
    parameters:
      ip: {<<: *ip, required: true, pattern: '^[0-9][0-9.,/-]*$'}
      option_profile: {description: The title of the option profile to scan with., required: true}
      scanner: {description: The name of the scanner appliance.}
      title: {description: A title for the scan.}
    steps:
      - request: POST /api/2.0/fo/scan/
        form:
          action: launch
          ip: "{{ args.ip }}"
          option_title: "{{ args.option_profile }}"
          iscanner_name: "{{ args.scanner }}"
          scan_title: "{{ args.title }}"
    result:
      message: *reason
      scan_ref: '{{ body.SIMPLE_RETURN.RESPONSE.ITEM_LIST.ITEM.filter(one, one.KEY == "REFERENCE")[0].VALUE }}'

  update_scan:
    description: Cancel, pause or resume a vulnerability scan.
    effect: write
    undo:
      when: args.action == "pause"
      call: update_scan
      with: {scan_ref: "{{ args.scan_ref }}", action: resume}
    parameters:
      scan_ref: {description: "The scan's reference, which begins with scan/.", required: true, pattern: '^scan/\d+\.\d+$'}
      action: {description: What to do to it., required: true, enum: [cancel, pause, resume]}
    steps:
      - request: POST /api/2.0/fo/scan/
        form: {action: "{{ args.action }}", scan_ref: "{{ args.scan_ref }}"}
    result: {message: *reason}
