derived_from: >-
  The call tables in vmdr_schema.py of qualysdk and the elements that its functions read; the headers and errors of
  qPyMultiThread.
server:
  credentials: {username: ana, password: the-password}
each_request:
  headers: {Authorization: Basic YW5hOnRoZS1wYXNzd29yZA==, X-Requested-With: {$regex: .+}}
cases:
  - call: search_hosts
    with: {ip: 10.0.0.1-10.0.0.9, min_risk: 700, not_scanned_since: "2026-01-01"}
    exchanges:
      - request: GET /api/3.0/fo/asset/host/
        query:
          action: list
          details: All
          show_tags: 1
          show_trurisk: 1
          ips: 10.0.0.1-10.0.0.9
          trurisk_min: 700
          no_vm_scan_since: "2026-01-01T00:00:00Z"
          truncation_limit: 50
        reply:
          text: >-
            <?xml version="1.0" encoding="UTF-8" ?><!DOCTYPE HOST_LIST_OUTPUT SYSTEM "<url:api>/output.dtd">
            <HOST_LIST_OUTPUT><RESPONSE><HOST_LIST><HOST><ID>1</ID><DNS><![CDATA[web-1]]></DNS></HOST></HOST_LIST>
            <WARNING><CODE>1980</CODE><URL><![CDATA[<url:api>/api/3.0/fo/asset/host/?action=list&id_min=2]]></URL></WARNING>
            </RESPONSE></HOST_LIST_OUTPUT>
      - request: GET /api/3.0/fo/asset/host/
        query: {action: list, id_min: 2}
        reply: {text: <HOST_LIST_OUTPUT><RESPONSE><HOST_LIST><HOST><ID>2</ID></HOST></HOST_LIST></RESPONSE></HOST_LIST_OUTPUT>}
    result: {truncated: false, items: [{ID: "1", DNS: web-1}, {ID: "2"}]}

  - call: search_detections
    with: {ip: 10.0.0.5, severities: [4, 5]}
    exchanges:
      - request: GET /api/5.0/fo/asset/host/vm/detection/
        query:
          {action: list, show_results: 0, show_qds: 1, ips: 10.0.0.5, severities: "4,5", status: "New,Active,Re-Opened", truncation_limit: 10}
        reply:
          text: >-
            <HOST_LIST_VM_DETECTION_OUTPUT><RESPONSE><HOST_LIST><HOST><IP>10.0.0.5</IP>
            <DETECTION_LIST><DETECTION><QID>77</QID></DETECTION></DETECTION_LIST></HOST></HOST_LIST>
            </RESPONSE></HOST_LIST_VM_DETECTION_OUTPUT>
    result: {items: [{IP: 10.0.0.5, DETECTION_LIST: {DETECTION: [{QID: "77"}]}}]}

  - call: search_detections
    with: {qid: 77, statuses: [Fixed]}
    exchanges:
      - request: GET /api/5.0/fo/asset/host/vm/detection/
        query: {action: list, show_results: 0, show_qds: 1, qids: 77, status: Fixed, truncation_limit: 10}
        reply:
          text: <HOST_LIST_VM_DETECTION_OUTPUT><RESPONSE><DATETIME>2026-01-01T00:00:00Z</DATETIME></RESPONSE></HOST_LIST_VM_DETECTION_OUTPUT>
    result: {count: 0, truncated: false}

  - call: list_hosts_with_cve
    with: {cve: CVE-2024-3094}
    exchanges:
      - request: GET /api/3.0/fo/asset/host/vm/cve_detection/
        query: {action: list, cve: CVE-2024-3094, status: "New,Active,Re-Opened", truncation_limit: 50}
        reply:
          text: >-
            <HOST_LIST_CVE_VM_DETECTION_OUTPUT><RESPONSE><HOST_LIST><HOST><IP>10.0.0.5</IP><CVE_DETECTION_LIST>
            <CVE_DETECTION><ASSOCIATED_QID>77</ASSOCIATED_QID><STATUS>New</STATUS><RESULTS>raw</RESULTS></CVE_DETECTION>
            </CVE_DETECTION_LIST></HOST></HOST_LIST></RESPONSE></HOST_LIST_CVE_VM_DETECTION_OUTPUT>
    result: {items: [{IP: 10.0.0.5, DETECTIONS: [{QID: "77", STATUS: New, RESULTS: null}]}]}

  - call: get_vulnerability
    with: {qid: 77}
    exchanges:
      - &knowledge
        request: GET /api/3.0/fo/knowledge_base/vuln/
        query: {action: list, details: All, ids: 77}
        reply:
          text: >-
            <KNOWLEDGE_BASE_VULN_LIST_OUTPUT><RESPONSE><VULN_LIST><VULN><QID>77</QID>
            <CVE_LIST><CVE><ID>CVE-2024-3094</ID></CVE></CVE_LIST></VULN></VULN_LIST></RESPONSE></KNOWLEDGE_BASE_VULN_LIST_OUTPUT>
    result: {QID: "77", CVE_LIST: {CVE: [{ID: CVE-2024-3094}]}}

  - call: get_vulnerability
    with: {qid: 77}
    exchanges:
      - <<: *knowledge
        reply: {text: <GENERIC_RETURN><API name="index.php"/><RETURN status="FAILED" number="999">it broke</RETURN></GENERIC_RETURN>}
    state: failed
    reason: it broke

  - call: get_cve_score
    with: {cve: CVE-2024-3094}
    exchanges:
      - request: GET /api/3.0/fo/knowledge_base/qvs/
        query: {action: list, details: All, cve: CVE-2024-3094}
        reply: {json: {CVE-2024-3094: {base: {qvs: "95"}}}}
    result: {base: {qvs: "95"}}

  - call: list_scans
    with: {state: Running, since: "2026-01-01"}
    exchanges:
      - request: GET /api/2.0/fo/scan/
        query: {action: list, state: Running, launched_after_datetime: "2026-01-01T00:00:00Z"}
        reply: {text: <SCAN_LIST_OUTPUT><RESPONSE><SCAN_LIST><SCAN><REF>scan/1.2</REF></SCAN></SCAN_LIST></RESPONSE></SCAN_LIST_OUTPUT>}
    result: {items: [{REF: scan/1.2}]}

  - call: launch_scan
    with: {ip: 10.0.0.5, option_profile: Full & slow, scanner: dmz-1, title: after the patch}
    exchanges:
      - request: POST /api/2.0/fo/scan/
        form: {action: launch, ip: 10.0.0.5, option_title: Full & slow, iscanner_name: dmz-1, scan_title: after the patch}
        reply:
          text: >-
            <SIMPLE_RETURN><RESPONSE><TEXT>launched</TEXT><ITEM_LIST><ITEM><KEY>ID</KEY><VALUE>2</VALUE></ITEM>
            <ITEM><KEY>REFERENCE</KEY><VALUE>scan/1.2</VALUE></ITEM></ITEM_LIST></RESPONSE></SIMPLE_RETURN>
    result: {message: launched, scan_ref: scan/1.2}

  - call: update_scan
    with: {scan_ref: scan/1.2, action: cancel}
    exchanges:
      - request: POST /api/2.0/fo/scan/
        form: {action: cancel, scan_ref: scan/1.2}
        reply: {text: <SIMPLE_RETURN><RESPONSE><TEXT>cancelling</TEXT></RESPONSE></SIMPLE_RETURN>}
    result: {message: cancelling}

  - call: update_scan
    with: {scan_ref: scan/1.2, action: pause}
    exchanges:
      - request: POST /api/2.0/fo/scan/
        form: {action: pause, scan_ref: scan/1.2}
        reply: {text: <SIMPLE_RETURN><RESPONSE><TEXT>pausing</TEXT></RESPONSE></SIMPLE_RETURN>}
    result: {message: pausing}

  - call: update_scan
    with: {scan_ref: scan/1.2, action: resume}
    exchanges:
      - request: POST /api/2.0/fo/scan/
        form: {action: resume, scan_ref: scan/1.2}
        reply: {text: <SIMPLE_RETURN><RESPONSE><TEXT>resuming</TEXT></RESPONSE></SIMPLE_RETURN>}
    result: {message: resuming}

  - call: update_scan
    with: {scan_ref: scan/0.0, action: pause}
    exchanges:
      - request: POST /api/2.0/fo/scan/
        form: {action: pause, scan_ref: scan/0.0}
        reply: {text: <SIMPLE_RETURN><RESPONSE><CODE>1234</CODE><TEXT>no such scan</TEXT></RESPONSE></SIMPLE_RETURN>}
    state: failed
    reason: no such scan
