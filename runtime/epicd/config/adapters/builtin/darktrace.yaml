kind: Adapter
name: darktrace
product: Darktrace
description: Network detection and response.
sources:
  - name: splunk-soar-connectors/darktrace
    revision: "4729c46"
    files: [darktrace/client/darktrace_client.py, darktrace/darktrace_consts.py, darktrace/darktrace_utils.py]
  - name: LegendEvent/darktrace-sdk
    revision: "62541da"
    files: [darktrace/auth.py, darktrace/dt_breaches.py, darktrace/dt_devicesearch.py, darktrace/dt_antigena.py]
  - {name: darktrace-sdk, revision: "0.10.1", files: [darktrace/dt_breaches.py, darktrace/dt_tags.py]}
checked: >-
  Requests and signatures compared with what a community SDK sends to a loopback server. Where it differs
  (acknowledging, signing a form, an event type for connections), they follow the source of the vendor's SOAR
  connector. Device search and RESPOND actions rest on the community SDK alone.
  So do untagging and unacknowledging, which were only read.
omitted:
  - Advanced Search, packet captures and Darktrace/Email.

hosts:
  api: {description: "The appliance, such as https://darktrace.example.com."}
credentials:
  public_token: {description: The public API token.}
  private_token: {description: The private API token.}
auth:
  # Both sources sign parameters before they are encoded. One sorts them, so every query here is in name order.
  - hmac:
      algorithm: sha1
      encoding: hex
      key: "{{ credentials.private_token }}"
      message: |-
        {{ request.path }}{{ request.fields + request.body == "" ? "" : "?" }}{{ request.fields }}{{ request.body }}
        {{ credentials.public_token }}
        {{ strftime(now, "%Y-%m-%d %H:%M:%S") }}
    headers:
      DTAPI-Token: "{{ credentials.public_token }}"
      DTAPI-Date: '{{ strftime(now, "%Y-%m-%d %H:%M:%S") }}'
      DTAPI-Signature: "{{ signature }}"
test: {operation: search_devices, arguments: {limit: 1}}

operations:
  list_model_breaches:
    description: List model breaches, the alerts for unusual or anomalous network behaviour, by time, device or score.
    effect: read
    parameters:
      since: &since {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 24h}
      until: &until {description: The latest time., format: date-time, default: now}
      device_id: {type: integer, description: Only breaches of the device with this id (did).}
      min_score: {type: number, description: "The least score, from 0 to 1.", minimum: 0, maximum: 1}
      include_acknowledged: &acknowledged {type: boolean, description: Whether to include acknowledged ones., default: false}
    steps:
      - request: GET /modelbreaches
        query:
          did: "{{ args.device_id }}"
          endtime: "{{ millis(moment(args.until)) }}"
          includeacknowledged: "{{ args.include_acknowledged }}"
          minscore: "{{ args.min_score }}"
          starttime: "{{ millis(moment(args.since)) }}"
        items: body
        each:
          pbid: "{{ row.pbid }}"
          time: "{{ row.time }}"
          score: "{{ row.score }}"
          model: "{{ row.model.then.name }}"
          category: "{{ row.model.then.category }}"
          device: "{{ row.device }}"

  get_breach_connections:
    description: Get the network connections and events behind one model breach.
    effect: read
    parameters:
      breach_id: &breach {type: integer, description: The id of the model breach (pbid)., required: true}
    steps:
      - request: GET /details
        query: {pbid: "{{ args.breach_id }}"}
        items: body

  list_incidents:
    description: List the incident events that Cyber AI Analyst raised from its own investigations.
    effect: read
    parameters: {since: *since, until: *until, include_acknowledged: *acknowledged}
    steps:
      - request: GET /aianalyst/incidentevents
        query:
          endtime: "{{ millis(moment(args.until)) }}"
          includeacknowledged: "{{ args.include_acknowledged }}"
          starttime: "{{ millis(moment(args.since)) }}"
        items: body

  search_devices:
    description: Find devices seen on the network by host name, IP address, MAC address or tag.
    effect: read
    parameters:
      hostname: {description: The name of the host., format: hostname}
      ip: {description: The IP address., format: ipv4}
      mac: {description: The MAC address.}
      tag: {description: A tag that the device has.}
    steps:
      - request: GET /devicesearch
        query:
          count: "{{ page.size }}"
          offset: "{{ page.offset }}"
          query:
            $join: " "
            $of:
              - tag:"{{ without(args.tag, '"\\') }}"
              - hostname:"{{ without(args.hostname, '"\\') }}"
              - ip:"{{ without(args.ip, '"\\') }}"
              - mac:"{{ without(args.mac, '"\\') }}"
        items: body.devices
        total: body.totalCount
        paging: {style: offset, size: 300}

  get_device_summary:
    description: Get a summary of one device, with its details, recent breaches and behaviour on the network.
    effect: read
    parameters:
      device_id: &device {type: integer, description: The id of the device (did)., required: true}
    steps:
      - request: GET /devicesummary
        query: {did: "{{ args.device_id }}"}

  acknowledge_breach:
    description: Acknowledge a model breach, which marks the alert as dealt with.
    effect: write
    undo: {call: unacknowledge_breach}
    parameters:
      breach_id: *breach
    steps:
      - request: POST /modelbreaches/{{ args.breach_id }}/acknowledge
        form: {acknowledge: true}

  unacknowledge_breach:
    description: Withdraw the acknowledgement of a model breach, which reopens the alert.
    effect: write
    undo: {call: acknowledge_breach}
    parameters:
      breach_id: *breach
    steps:
      - request: POST /modelbreaches/{{ args.breach_id }}/unacknowledge
        form: {unacknowledge: true}

  comment_on_breach:
    description: Add a comment or note to a model breach.
    effect: write
    parameters:
      breach_id: *breach
      comment: {description: The text of the comment., required: true}
    steps:
      - request: POST /modelbreaches/{{ args.breach_id }}/comments
        json: {message: "{{ args.comment }}"}

  tag_device:
    description: Put a tag on a device, for good or for a time.
    effect: write
    undo: {call: untag_device}
    parameters:
      device_id: *device
      tag: &tag {description: The name of the tag., required: true}
      seconds: {type: integer, description: How long the tag stays., minimum: 1}
    steps:
      - request: POST /tags/entities
        form: {did: "{{ args.device_id }}", duration: "{{ args.seconds }}", tag: "{{ args.tag }}"}

  untag_device:
    description: Take a tag off a device.
    effect: write
    parameters:
      device_id: *device
      tag: *tag
    steps:
      - request: DELETE /tags/entities
        query: {did: "{{ args.device_id }}", tag: "{{ args.tag }}"}

  quarantine_device:
    description: Quarantine a device with a RESPOND (Antigena) action, which blocks its network traffic for a time.
    effect: write
    parameters:
      device_id: *device
      seconds: {type: integer, description: How long the quarantine lasts., minimum: 1, default: 3600}
      reason: {description: Why it is quarantined., default: ""}
    steps:
      - request: POST /antigena/manual
        json: {did: "{{ args.device_id }}", action: quarantine, duration: "{{ args.seconds }}", reason: "{{ args.reason }}"}

  clear_response_action:
    description: >-
      Clear a RESPOND (Antigena) action, which releases a device from its quarantine. The same breach does not bring
      the action back until its time is up.
    effect: write
    parameters:
      action_id: {type: integer, description: The id of the action (codeid)., required: true}
      reason: {description: Why it is cleared.}
    steps:
      - request: POST /antigena
        json: {codeid: "{{ args.action_id }}", clear: true, reason: "{{ args.reason }}"}
