kind: Adapter
name: zscaler-zia
product: Zscaler Internet Access (ZIA)
description: Secure web gateway, cloud firewall and sandbox.
sources:
  - name: zscaler/zscaler-sdk-python
    revision: "34ff00e5"
    files:
      - zscaler/oneapi_oauth_client.py
      - zscaler/oneapi_response.py
      - zscaler/request_executor.py
      - zscaler/errors/zscaler_api_error.py
      - zscaler/zia/activate.py
      - zscaler/zia/cloud_firewall_rules.py
      - zscaler/zia/device_management.py
      - zscaler/zia/sandbox.py
      - zscaler/zia/security_policy_settings.py
      - zscaler/zia/url_categories.py
      - zscaler/zia/url_filtering.py
      - zscaler/zia/user_management.py
checked: >-
  Each operation and the login compared with what the vendor's Python SDK sends to a loopback server. They differ only
  in the empty JSON body that the SDK adds to a GET. Reply shapes compared by reading with the SDK's recorded replies.
omitted:
  - The legacy login with an API key, and OneAPI's signed JWT; it needs a OneAPI client with a secret.
  - Web and firewall logs, for which the files that were read show no search.
  - Blocking a file hash, since the API replaces the whole list and could undo another administrator's change.
  - Sending a file to the sandbox.

hosts:
  api: {description: The OneAPI gateway., default: "https://api.zsapi.net"}
  login: {description: "Your ZIdentity address, such as https://example.zslogin.net."}
credentials:
  client_id: {description: The API client's id., secret: false}
  client_secret: {description: Its secret.}
auth:
  - oauth2: {host: login, path: /oauth2/v1/token, form: {audience: "https://api.zscaler.com"}}
errors:
  - when: status == 409 && text.contains("EDIT_LOCK_NOT_AVAILABLE")
    message: another administrator holds the edit lock
    means: busy
  - {when: status >= 400 && status != 401 && status != 429 && status < 500 && has(body.message), message: "{{ body.message }}"}
test: {operation: get_activation_status}

operations:
  get_url_category:
    description: Look up how the web proxy categorises a domain or URL, and whether it is classed as a security threat.
    effect: read
    parameters:
      domain: {description: "A domain or URL, such as example.com/page.", required: true}
    steps:
      - request: POST /zia/api/v1/urlLookup
        json: ["{{ args.domain }}"]
    result: "{{ body[0] }}"

  get_sandbox_report:
    description: Get the cloud sandbox's verdict and analysis of a file, by its MD5 hash.
    effect: read
    parameters:
      hash: {description: The file's MD5., required: true, pattern: "^[0-9a-fA-F]{32}$"}
      details: {description: How much of the report to get., enum: [summary, full], default: summary}
    steps:
      - request: GET /zia/api/v1/sandbox/report/{{ args.hash }}
        query: {details: "{{ args.details }}"}

  list_blocked_urls:
    description: List the URLs and domains on the web proxy's denylist.
    effect: read
    limit: 500
    parameters:
      text: {description: Only entries that hold this text.}
    steps:
      - request: GET /zia/api/v1/security/advanced
        items: body.?blacklistUrls
        where: "!has(args.text) || row.lowerAscii().contains(args.text.lowerAscii())"
        more: "false"

  block_urls:
    description: Block URLs, domains or web sites for all users, by adding them to the denylist and activating pending changes.
    effect: write
    undo: {call: unblock_urls}
    parameters: &urls
      urls: {type: array, description: "The domains or URLs, such as example.com/page.", required: true}
    steps:
      - request: POST /zia/api/v1/security/advanced/blacklistUrls
        query: {action: ADD_TO_LIST}
        json: {blacklistUrls: "{{ args.urls }}"}
      - &activate {request: POST /zia/api/v1/status/activate, json: {}}
    result: {blocked: "{{ args.urls }}", activation: "{{ body.status }}"}

  unblock_urls:
    description: Unblock URLs, domains or web sites, by removing them from the denylist and activating pending changes.
    effect: write
    idempotent: true
    undo: {call: block_urls}
    parameters: *urls
    steps:
      - request: POST /zia/api/v1/security/advanced/blacklistUrls
        query: {action: REMOVE_FROM_LIST}
        json: {blacklistUrls: "{{ args.urls }}"}
      - *activate
    result: {unblocked: "{{ args.urls }}", activation: "{{ body.status }}"}

  search_users:
    description: Find the web gateway's users, with their department and groups.
    effect: read
    parameters:
      user: {description: The start of the user's name.}
      department: {description: The start of the department's name.}
      group: {description: The start of a group's name.}
    steps:
      - request: GET /zia/api/v1/users
        query:
          <<: &page {page: "{{ page.number }}", pageSize: "{{ page.size }}"}
          name: "{{ args.user }}"
          dept: "{{ args.department }}"
          group: "{{ args.group }}"
        items: body
        each:  # a user's record has a field for a password
          id: "{{ row.id }}"
          name: "{{ row.name }}"
          email: "{{ row.email }}"
          department: "{{ row.department.name }}"
          groups: "{{ row.groups.map(one, one.name) }}"
          admin: "{{ row.adminUser }}"
        paging: &pages {style: page, first: 1}

  search_devices:
    description: Find a device that uses the web gateway by its host name, with its owner, model and operating system.
    effect: read
    parameters:
      hostname: {description: Part of the device's host name or of its name in Zscaler., format: hostname}
    steps:
      # The API has no filter by host name, and not every device has one.
      - request: GET /zia/api/v1/deviceGroups/devices
        query: *page
        items: body
        where: >-
          !has(args.hostname) || [row.?hostName.orValue(""), row.?name.orValue("")].exists(
          one, one.lowerAscii().contains(args.hostname.lowerAscii()))
        paging: {style: page, first: 1, size: 1000}

  list_url_filtering_rules:
    description: List the URL filtering policy's rules, which allow or block categories of web sites.
    effect: read
    limit: 100
    steps:
      - {request: GET /zia/api/v1/urlFilteringRules, query: *page, items: body, paging: *pages}

  list_firewall_rules:
    description: List the cloud firewall's filtering rules, with their sources, destinations and actions.
    effect: read
    limit: 100
    steps:
      - {request: GET /zia/api/v1/firewallFilteringRules, query: *page, items: body, paging: *pages}

  get_activation_status:
    description: Check whether policy changes are active or still wait for activation.
    effect: read
    steps:
      - request: GET /zia/api/v1/status

  activate_changes:
    description: Activate the pending policy changes, so that they take effect.
    effect: write
    steps: [*activate]
