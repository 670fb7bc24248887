kind: Adapter
name: rapid7-insightvm
product: Rapid7 InsightVM
description: Vulnerability management, through the Security Console (Nexpose).
sources:
  - {name: rapid7/vm-console-client-python, revision: "4d67750", files: [api-files/console-swagger.json]}
checked: >-
  The method, path, parameters and body fields of each request checked against the vendor's Swagger file. It does not
  list the properties that can be sorted by; riskScore and id are properties of its replies. It marks an
  exception's submit as read-only, though the reason and comment inside it are not.
omitted:
  - Accounts with two-factor authentication, which need a new code for each request.
  - A search of the vulnerability catalogue by CVE, for which the specification has no filter; search_assets takes a CVE.
  - Scan credentials and reports.

hosts:
  api: {description: "The Security Console, such as https://console.example.com:3780."}
credentials:
  username: {description: A user of the console., secret: false}
  password: {description: The user's password.}
auth:
  - headers: {Authorization: "{{ basic(credentials.username, credentials.password) }}"}
errors:
  - {when: status >= 400 && has(body.message), message: "{{ body.message }}"}
test: {operation: list_sites, arguments: {limit: 1}}

operations:
  search_assets:
    description: Find hosts and assets by name, IP address, installed software or a CVE that affects them, riskiest first.
    effect: read
    parameters:
      hostname: {description: "The host's name, or the start of it.", format: hostname}
      ip: {description: The host's IP address., format: ipv4}
      cve: {description: "The CVE id, such as CVE-2024-3094."}
      software: {description: A part of the name of installed software.}
    steps:
      - when: has(args.hostname) || has(args.ip) || has(args.cve) || has(args.software)
        request: POST /api/3/assets/search
        json:
          match: all
          filters:
            - {$if: has(args.hostname), field: host-name, operator: starts-with, value: "{{ args.hostname }}"}
            - {$if: has(args.ip), field: ip-address, operator: is, value: "{{ args.ip }}"}
            - {$if: has(args.cve), field: cve, operator: is, value: "{{ args.cve }}"}
            - {$if: has(args.software), field: software, operator: contains, value: "{{ args.software }}"}
        <<: &assets
          query: {page: "{{ page.number }}", size: "{{ page.size }}", sort: "riskScore,DESC"}
          items: body.?resources
          total: body.page.totalResources
          paging: {style: page, size: 500}
          each:
            id: "{{ row.id }}"
            hostname: "{{ row.hostName }}"
            ip: "{{ row.ip }}"
            mac: "{{ row.mac }}"
            os: "{{ row.os }}"
            riskScore: "{{ row.riskScore }}"
            vulnerabilities: "{{ row.vulnerabilities }}"
      - when: "!(has(args.hostname) || has(args.ip) || has(args.cve) || has(args.software))"
        request: GET /api/3/assets
        <<: *assets

  get_asset:
    description: Get the details of one asset, with its open ports and services, installed software, users and scan history.
    effect: read
    parameters:
      asset_id: &asset {type: integer, description: The id of the asset., required: true}
    steps:
      - request: GET /api/3/assets/{{ args.asset_id }}

  list_asset_vulnerabilities:
    description: List the vulnerabilities that scans found on one host, and since when each has been there.
    effect: read
    limit: 200
    parameters:
      asset_id: *asset
    steps:
      - request: GET /api/3/assets/{{ args.asset_id }}/vulnerabilities
        <<: &paged
          query: &page {page: "{{ page.number }}", size: "{{ page.size }}"}
          items: body.?resources
          total: body.page.totalResources
          paging: {style: page, size: 500}
        each: {id: "{{ row.id }}", status: "{{ row.status }}", instances: "{{ row.instances }}", since: "{{ row.since }}"}

  get_vulnerability:
    description: Explain one vulnerability, with its CVEs, CVSS and risk scores, and known exploits and malware kits.
    effect: read
    parameters:
      vulnerability_id: &vulnerability
        description: InsightVM's id of the vulnerability, which is not its CVE id.
        required: true
        schema: {minLength: 1}
    steps:
      - request: GET /api/3/vulnerabilities/{{ args.vulnerability_id }}

  get_remediation:
    description: Get the patch or other solution that fixes a vulnerability on one host.
    effect: read
    parameters:
      asset_id: *asset
      vulnerability_id: *vulnerability
    steps:
      - request: GET /api/3/assets/{{ args.asset_id }}/vulnerabilities/{{ args.vulnerability_id }}/solution
        items: body.?resources

  list_sites:
    description: List the scan sites, with their risk scores, counts of assets and vulnerabilities, and last scan times.
    effect: read
    steps:
      - {request: GET /api/3/sites, <<: *paged}

  list_scans:
    description: List past or running vulnerability scans, newest first, with their status and what they found.
    effect: read
    parameters:
      active: {type: boolean, description: Running scans in place of past ones., default: false}
    steps:
      - request: GET /api/3/scans
        <<: *paged
        query: {<<: *page, active: "{{ args.active }}", sort: "id,DESC"}

  start_scan:
    description: Start a vulnerability scan of a whole site.
    effect: write
    parameters:
      site_id: &site {type: integer, description: The id of the site., required: true}
      name: &name {description: A name for the scan.}
    steps:
      - request: POST /api/3/sites/{{ args.site_id }}/scans
        json: {$first: [{name: "{{ args.name }}"}, {}]}
    result: {scan_id: "{{ body.id }}"}

  rescan_hosts:
    description: Scan only some hosts of a site for vulnerabilities, as to verify a patch.
    effect: write
    parameters:
      site_id: *site
      hosts: {type: array, description: The addresses or host names to scan., required: true, pattern: '^[^\s,]+$'}
      name: *name
    steps:
      - request: POST /api/3/sites/{{ args.site_id }}/scans
        json: {hosts: "{{ args.hosts }}", name: "{{ args.name }}"}
    result: {scan_id: "{{ body.id }}"}

  update_scan:
    description: Stop, pause or resume a vulnerability scan.
    effect: write
    undo:
      when: args.action == "pause"
      call: update_scan
      with: {scan_id: "{{ args.scan_id }}", action: resume}
    parameters:
      scan_id: {type: integer, description: The id of the scan., required: true}
      action: {description: What to do to it., required: true, enum: [stop, pause, resume]}
    steps:
      - request: POST /api/3/scans/{{ args.scan_id }}/{{ args.action }}
    result: {scan_id: "{{ args.scan_id }}", action: "{{ args.action }}"}

  create_exception:
    description: Submit an exception for review, to mark a vulnerability on a host as a false positive or an accepted risk.
    effect: write
    parameters:
      asset_id: *asset
      vulnerability_id: *vulnerability
      reason:
        description: Why it does not count.
        required: true
        enum: [False Positive, Compensating Control, Acceptable Use, Acceptable Risk, Other]
      comment: {description: An explanation for the reviewer.}
      expires: {description: "When the exception ends, as a date or a time; no end is set if left out.", format: date-time, pattern: '^\d{4}-\d\d-\d\d(T.+)?$'}
    steps:
      - request: POST /api/3/vulnerability_exceptions
        json:
          state: Under Review
          scope: {type: Asset, id: "{{ args.asset_id }}", vulnerability: "{{ args.vulnerability_id }}"}
          submit: {reason: "{{ args.reason }}", comment: "{{ args.comment }}"}
          expires: "{{ moment(args.expires) }}"
    result: {exception_id: "{{ body.id }}"}
