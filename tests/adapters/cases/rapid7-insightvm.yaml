derived_from: The paths, definitions and table of search criteria in console-swagger.json.
server:
  credentials: {username: ana, password: the-password}
each_request:
  headers: {Authorization: Basic YW5hOnRoZS1wYXNzd29yZA==}
cases:
  - call: search_assets
    with: {hostname: web-1, ip: 10.0.0.5, cve: CVE-2024-3094, software: xz}
    exchanges:
      - request: POST /api/3/assets/search
        query: {page: 0, size: 50, sort: "riskScore,DESC"}
        json:
          match: all
          filters:
            - {field: host-name, operator: starts-with, value: web-1}
            - {field: ip-address, operator: is, value: 10.0.0.5}
            - {field: cve, operator: is, value: CVE-2024-3094}
            - {field: software, operator: contains, value: xz}
        reply: {json: {resources: [{id: 3, hostName: web-1, links: []}], page: {totalResources: 1}}}
    result: {total: 1, truncated: false, items: [{id: 3, hostname: web-1, links: null}]}

  - call: search_assets
    with: {limit: 1}
    exchanges:
      - request: GET /api/3/assets
        query: {page: 0, size: 1, sort: "riskScore,DESC"}
        reply: {json: {resources: [{id: 3}], page: {totalResources: 40}}}
    result: {total: 40, truncated: true, items: [{id: 3}]}

  - call: get_asset
    with: {asset_id: 3}
    exchanges: [{request: GET /api/3/assets/3, reply: {json: {id: 3, services: [{port: 22}]}}}]
    result: {services: [{port: 22}]}

  - call: get_asset
    with: {asset_id: 4}
    exchanges: [{request: GET /api/3/assets/4, reply: {status: 404, json: {status: "404", message: no such asset, links: []}}}]
    state: failed
    reason: no such asset

  - call: list_asset_vulnerabilities
    with: {asset_id: 3, limit: 600}
    exchanges:
      - request: GET /api/3/assets/3/vulnerabilities
        query: {page: 0, size: 500}
        reply: {json: {resources: {$repeat: 500, $of: {id: v<n>, status: vulnerable}}, page: {totalResources: 501}}}
      - request: GET /api/3/assets/3/vulnerabilities
        query: {page: 1, size: 500}
        reply: {json: {resources: [{id: last, status: vulnerable}], page: {totalResources: 501}}}
    result: {count: 501, truncated: false}

  - call: get_vulnerability
    with: {vulnerability_id: xz-backdoor}
    exchanges: [{request: GET /api/3/vulnerabilities/xz-backdoor, reply: {json: {cves: [CVE-2024-3094]}}}]
    result: {cves: [CVE-2024-3094]}

  - call: get_remediation
    with: {asset_id: 3, vulnerability_id: xz-backdoor}
    exchanges:
      - {request: GET /api/3/assets/3/vulnerabilities/xz-backdoor/solution, reply: {json: {resources: [{id: upgrade-xz}]}}}
    result: {items: [{id: upgrade-xz}]}

  - call: list_sites
    exchanges:
      - {request: GET /api/3/sites, query: {page: 0, size: 50}, reply: {json: {resources: [{name: dmz}], page: {totalResources: 1}}}}
    result: {items: [{name: dmz}]}

  - call: list_scans
    with: {active: true}
    exchanges:
      - request: GET /api/3/scans
        query: {active: "true", page: 0, size: 50, sort: "id,DESC"}
        reply: {json: {resources: [], page: {totalResources: 0}}}
    result: {count: 0, truncated: false}

  - call: rescan_hosts
    with: {site_id: 2, hosts: [10.0.0.5], name: after the patch}
    exchanges:
      - {request: POST /api/3/sites/2/scans, json: {hosts: [10.0.0.5], name: after the patch}, reply: {status: 201, json: {id: 9}}}
    result: {scan_id: 9}

  - call: start_scan
    with: {site_id: 2}
    exchanges: [{request: POST /api/3/sites/2/scans, json: {}, reply: {json: {id: 10}}}]
    result: {scan_id: 10}

  - call: update_scan
    with: {scan_id: 9, action: pause}
    exchanges: [{request: POST /api/3/scans/9/pause, reply: {json: {links: []}}}]
    result: {scan_id: 9, action: pause}

  - call: update_scan
    with: {scan_id: 9, action: resume}
    exchanges: [{request: POST /api/3/scans/9/resume, reply: {json: {links: []}}}]
    result: {scan_id: 9, action: resume}

  - call: create_exception
    with: {asset_id: 3, vulnerability_id: xz-backdoor, reason: False Positive, comment: not linked, expires: "2030-01-01"}
    exchanges:
      - request: POST /api/3/vulnerability_exceptions
        json:
          state: Under Review
          expires: "2030-01-01T00:00:00Z"
          scope: {type: Asset, id: 3, vulnerability: xz-backdoor}
          submit: {reason: False Positive, comment: not linked}
        reply: {json: {id: 5}}
    result: {exception_id: 5}
