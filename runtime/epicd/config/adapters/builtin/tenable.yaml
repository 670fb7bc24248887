kind: Adapter
name: tenable
product: Tenable Vulnerability Management
description: Vulnerability scanning with Nessus, formerly Tenable.io.
sources:
  - name: tenable/pyTenable
    revision: "9674fac2"
    files:
      - tenable/base/platform.py
      - tenable/io/workbenches.py
      - tenable/io/scans.py
      - tenable/io/exports/api.py
      - tenable/io/exports/iterator.py
      - tenable/io/exports/models.py
      - tests/io/cassettes
  - {name: "pytenable, on PyPI", revision: "26.10.1", files: [tenable/io]}
  - {name: elastic/integrations, revision: "0e45a302", files: [packages/tenable_io/data_stream/vulnerability/sample_event.json]}
  - {name: tonur/tenable_exporter, revision: "b2109e9", files: [openapi_generator/rust/docs]}
checked: >-
  Requests compared with what the vendor's SDK sent to a loopback server, and filter names and reply fields with its
  recorded replies. The fields of an exported finding follow Elastic's sample. Failed chunks and the workbenches' cap of
  5,000 rows follow a client generated from the vendor's specification.
omitted:
  - Creating or editing a scan, whose settings hold credentials.
  - Plugin output, which can quote a password that a scan found.
  - Paging of the workbench routes, for which the SDK shows none; search_findings reads an export in place of them.

hosts:
  api: {description: The Tenable cloud., default: "https://cloud.tenable.com"}
credentials:
  access_key: {description: The API access key.}
  secret_key: {description: The API secret key.}
auth:
  - headers: {X-APIKeys: "accessKey={{ credentials.access_key }}; secretKey={{ credentials.secret_key }}"}
errors:
  - {when: body.error, message: {$join: ": ", $of: ["{{ body.error }}", "{{ body.message }}"]}}
test: {operation: list_scans, arguments: {limit: 1}}

operations:
  search_assets:
    description: Find scanned hosts and assets by name or IP address, with their system, exposure score and last scan.
    effect: read
    parameters:
      hostname: {description: "The host's name, or a part of it.", format: hostname}
      ip: {description: The host's IPv4 address., format: ipv4}
    steps:
      - request: GET /workbenches/assets
        query:
          all_fields: full
          # Filters are numbered from 0, without gaps.
          filter.0.filter: {$if: has(args.ip) || has(args.hostname), $first: ["{{ has(args.ip) ? 'ipv4' : 'host.target' }}"]}
          filter.0.quality: {$if: has(args.ip) || has(args.hostname), $first: ["{{ has(args.ip) ? 'eq' : 'match' }}"]}
          filter.0.value: {$first: ["{{ args.ip }}", "{{ args.hostname }}"]}
          filter.1.filter: {$if: &both has(args.ip) && has(args.hostname), $first: [host.target]}
          filter.1.quality: {$if: *both, $first: [match]}
          filter.1.value: {$if: *both, $first: ["{{ args.hostname }}"]}
          filter.search_type: {$if: *both, $first: [and]}
        items: body.assets
        total: body.total
        more: size(body.assets) >= 5000  # the most that a workbench route gives
        each:
          id: "{{ row.id }}"
          hostname: "{{ row.hostname }}"
          fqdn: "{{ row.fqdn }}"
          ipv4: "{{ row.ipv4 }}"
          operating_system: "{{ row.operating_system }}"
          exposure_score: "{{ row.exposure_score }}"
          acr_score: "{{ row.acr_score }}"
          has_agent: "{{ row.has_agent }}"
          last_seen: "{{ row.last_seen }}"
          last_scan_time: "{{ row.last_scan_time }}"

  get_asset:
    description: Get the details of one asset, with its tags, cloud identity and counts of vulnerabilities.
    effect: read
    parameters:
      asset_id: &asset {description: The UUID of the asset., required: true}
    steps:
      - request: GET /workbenches/assets/{{ args.asset_id }}/info
        query: {all_fields: full}
    result: "{{ body.info }}"

  list_asset_vulnerabilities:
    description: List the vulnerabilities and missing patches that scans found on one host.
    effect: read
    limit: 200
    parameters:
      asset_id: *asset
      severity: {description: Only those of this severity., enum: [Info, Low, Medium, High, Critical]}
    steps:
      - request: GET /workbenches/assets/{{ args.asset_id }}/vulnerabilities
        query:
          filter.0.filter: {$if: args.severity, $first: [severity]}
          filter.0.quality: {$if: args.severity, $first: [eq]}
          filter.0.value: "{{ args.severity }}"
        items: body.vulnerabilities
        more: size(body.vulnerabilities) >= 5000

  search_vulnerabilities:
    description: Summarise the vulnerabilities across all assets, with a count and VPR for each, by severity, CVE or known exploit.
    effect: read
    parameters:
      severity: {description: Only those of this severity., enum: [low, medium, high, critical]}
      cve: &cve {description: "The CVE id, such as CVE-2024-3094.", pattern: '^CVE-\d{4}-\d+$'}
      exploitable: {type: boolean, description: "If true, only those with a known exploit."}
      days: {type: integer, description: Only those seen in this many days., minimum: 1}
    steps:
      - request: GET /workbenches/vulnerabilities
        query:
          <<: &by_cve
            filter.0.filter: {$if: args.cve, $first: [plugin.attributes.cve.raw]}
            filter.0.quality: {$if: args.cve, $first: [eq]}
            filter.0.value: "{{ args.cve }}"
          severity: "{{ args.severity }}"
          exploitable: {$if: args.exploitable, $first: ["True"]}
          date_range: "{{ args.days }}"
        items: body.vulnerabilities
        more: size(body.vulnerabilities) >= 5000

  list_vulnerable_assets:
    description: List the hosts that are affected by a CVE, or all vulnerable hosts, with their counts by severity.
    effect: read
    parameters:
      cve: *cve
    steps:
      - request: GET /workbenches/assets/vulnerabilities
        query: *by_cve
        items: body.assets
        total: body.total_asset_count
        more: size(body.assets) >= 5000

  get_vulnerability:
    description: Explain one vulnerability by its Nessus plugin id, with its risk scores, references and how to fix it.
    effect: read
    parameters:
      plugin_id: {type: integer, description: The id of the plugin., required: true}
    steps:
      - request: GET /workbenches/vulnerabilities/{{ args.plugin_id }}/info
    result: "{{ body.info }}"

  search_findings:
    description: Export vulnerability findings, one for each host and port, by IP address or subnet, CVE, severity or open or fixed state.
    effect: read
    timeout: 15m
    parameters:
      ip: {description: An IPv4 address or a CIDR range., format: ipv4, pattern: '^[0-9.]+(/\d+)?$'}
      cve: *cve
      severities: {type: array, description: Only findings of these severities., enum: [info, low, medium, high, critical]}
      states: {type: array, description: Only findings in these states., enum: [OPEN, REOPENED, FIXED], default: [OPEN, REOPENED]}
      since: {description: "The earliest time that it was observed, or how long ago.", format: date-time, default: 30d}
    steps:
      - id: job
        request: POST /vulns/export
        json:
          num_assets: 50
          include_unlicensed: true
          filters:
            since: "{{ int(moment(args.since)) }}"
            cidr_range: "{{ args.ip.contains('/') ? args.ip : args.ip + '/32' }}"
            cve_id: ["{{ args.cve }}"]
            severity: "{{ args.severities }}"
            state: "{{ args.states }}"
        errors:
          - {when: status == 409, message: "{{ body.failure_reason }}"}
      - id: state
        request: GET /vulns/export/{{ steps.job.body.export_uuid }}/status
        until: body.status == "FINISHED"
        errors:
          - {when: 'body.status in ["ERROR", "CANCELLED"]', message: "the export ended as {{ body.status }}"}
          - when: body.status == "FINISHED" && (size(body.chunks_failed) > 0 || size(body.chunks_cancelled) > 0)
            message:
              $join: " "
              $of:
                - "Tenable did not export every chunk:"
                - {$if: body.chunks_failed, $first: ["chunks_failed {{ body.chunks_failed }}"]}
                - {$if: body.chunks_cancelled, $first: ["chunks_cancelled {{ body.chunks_cancelled }}"]}
            means: partial
      - for_each: steps.state.body.chunks_available
        request: GET /vulns/export/{{ steps.job.body.export_uuid }}/chunks/{{ item }}
        errors: [{when: 'status == 200 && text.trim() == ""', message: a chunk of the export came empty, means: busy}]
        items: body
        stream: true  # a chunk holds every finding of 50 assets, each with its plugin's output
        each:
          asset_id: "{{ row.asset.uuid }}"
          hostname: "{{ row.asset.hostname }}"
          ip: "{{ row.asset.ipv4 }}"
          port: "{{ row.port }}"
          plugin_id: "{{ row.plugin.id }}"
          name: "{{ row.plugin.name }}"
          cve: "{{ row.plugin.cve }}"
          solution: "{{ row.plugin.solution }}"
          severity: "{{ row.severity }}"
          state: "{{ row.state }}"
          first_found: "{{ row.first_found }}"
          last_found: "{{ row.last_found }}"
    cleanup:
      - when: failed
        request: POST /vulns/export/{{ steps.job.body.export_uuid }}/cancel

  list_scans:
    description: List the vulnerability scans, with their schedules and whether each is running or completed.
    effect: read
    limit: 200
    steps:
      - request: GET /scans
        items: body.scans

  launch_scan:
    description: Launch a saved vulnerability scan now, against all of its targets.
    effect: write
    parameters:
      scan_id: &scan {type: integer, description: The id of the scan., required: true}
    steps:
      - request: POST /scans/{{ args.scan_id }}/launch
        json: {}

  rescan_hosts:
    description: Scan only some hosts for vulnerabilities, with the settings of a saved scan, as to verify a patch.
    effect: write
    parameters:
      scan_id: *scan
      targets: {type: array, description: The addresses or host names to scan., required: true, pattern: '^[^\s,]+$'}
    steps:
      - request: POST /scans/{{ args.scan_id }}/launch
        json: {alt_targets: "{{ args.targets }}"}

  stop_scan:
    description: Stop a vulnerability scan that is running.
    effect: write
    parameters:
      scan_id: *scan
    steps:
      - request: POST /scans/{{ args.scan_id }}/stop
    result: {scan_id: "{{ args.scan_id }}", stop_requested: true}
