kind: Adapter
name: mimecast
product: Mimecast
description: E-mail security gateway, through API 2.0.
sources:
  - name: splunk-soar-connectors/mimecast
    revision: "8926b99"
    files: [mimecast_connector.py, mimecast_consts.py]
  - name: demisto/content
    revision: "7872204a"
    files: [Packs/Mimecast/Integrations/MimecastV2/MimecastV2.py]
checked: >-
  Requests compared with the source of two third-party connectors; no document of the vendor's was read. They spell the
  key for the sender's IP address differently. Neither shows how far back a purge reaches when, as here, it is given no
  dates.
omitted:
  - The signed requests of API 1.0.
  - Archive search, policies, groups and impersonation logs.

hosts:
  api: {description: The API., default: "https://api.services.mimecast.com"}
credentials:
  client_id: {description: The API application's client id., secret: false}
  client_secret: {description: The API application's client secret.}
headers: {Accept: application/json}
auth:
  - oauth2: {path: /oauth/token}
errors:
  - when: status == 200 && size(body.fail) > 0
    message: "{{ body.fail.map(one, has(one.errors) ? one.errors.map(e, e.message).join('; ') : one.message).join('; ') }}"
test: {operation: list_managed_urls, arguments: {limit: 1}}

operations:
  search_messages:
    description: Track and trace e-mail by sender, recipient, subject or sending IP address, to see whether it was delivered.
    effect: read
    parameters:
      sender: {description: The sender's address., format: email}
      recipient: {description: The recipient's address., format: email}
      subject: {description: The subject.}
      ip: {description: The IP address that sent it., format: ipv4}
      message_id: {description: "Its Message-ID header, in place of all of the above."}
      since: &since {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 24h}
      until: &until {description: The latest time., format: date-time, default: now}
    steps:
      - request: POST /api/message-finder/search
        json:
          data:
            - start: &start '{{ strftime(moment(args.since), "%Y-%m-%dT%H:%M:%S+0000") }}'
              end: &end '{{ strftime(moment(args.until), "%Y-%m-%dT%H:%M:%S+0000") }}'
              messageId: "{{ args.message_id }}"
              advancedTrackAndTraceOptions:
                from: "{{ args.sender }}"
                to: "{{ args.recipient }}"
                subject: "{{ args.subject }}"
                # One source writes senderIp. The other agrees with the replies.
                senderIP: "{{ args.ip }}"
        items: body.data[0].trackedEmails
        total: body.meta.pagination.totalCount
        more: size(body.data[0].trackedEmails) >= args.limit || size(body.meta.pagination.next) > 0

  get_message:
    description: Get the details of one tracked e-mail message, with its delivery, recipients and spam scan.
    effect: read
    parameters:
      id: {description: The id that search_messages gives., required: true}
    steps:
      - request: POST /api/message-finder/get-message-info
        json: &by_id {data: [{id: "{{ args.id }}"}]}
    result: &first "{{ body.data[0] }}"

  list_held_messages:
    description: List the e-mail that is held in quarantine for review, with the reason for each.
    effect: read
    parameters: {since: *since, until: *until}
    steps:
      - request: POST /api/gateway/get-hold-message-list
        json:
          meta: &page {pagination: {pageSize: "{{ page.size }}", pageToken: "{{ page.cursor }}"}}
          data: [{admin: true, start: *start, end: *end}]
        items: body.data
        more: &goes_on body.meta.pagination.next
        paging: &by_token {style: cursor, cursor: body.meta.pagination.next}

  list_url_clicks:
    description: List who clicked on phishing or malicious links in e-mail, from the URL Protect logs.
    effect: read
    parameters:
      result: &result {description: Only those with this scan result., default: malicious}
      since: *since
      until: *until
    steps:
      - request: POST /api/ttp/url/get-logs
        json: {meta: *page, data: [{from: *start, to: *end, scanResult: "{{ args.result }}"}]}
        items: body.data[0].?clickLogs
        more: *goes_on
        paging: *by_token

  list_attachment_scans:
    description: List malicious e-mail attachments that the sandbox found, with sender, recipient and the action taken.
    effect: read
    parameters: {result: *result, since: *since, until: *until}
    steps:
      - request: POST /api/ttp/attachment/get-logs
        json: {meta: *page, data: [{from: *start, to: *end, result: "{{ args.result }}"}]}
        items: body.data[0].?attachmentLogs
        more: *goes_on
        paging: *by_token

  search_file_hash:
    description: Find out whether a file with this hash was seen as an attachment in your e-mail.
    effect: read
    parameters:
      hash: {description: The hash of the file., required: true}
    steps:
      - request: POST /api/ttp/remediation/search-hash
        json: {data: [{hashes: ["{{ args.hash }}"]}]}
    result: *first

  list_managed_urls:
    description: List the URLs and domains that are blocked or permitted in e-mail.
    effect: read
    steps:
      - request: POST /api/ttp/url/get-all-managed-urls
        json: {meta: *page, data: []}
        items: body.data
        more: *goes_on
        paging: *by_token

  release_held_message:
    description: Release a held e-mail from quarantine, which delivers it to its recipient.
    effect: write
    destructive: true
    parameters:
      id: &held {description: The id that list_held_messages gives., required: true}
    steps:
      - request: POST /api/gateway/hold-release
        json: *by_id
        errors:
          - {when: "body.data[0].release == false", message: the message was not released}
          - when: status == 200 && size(body.?fail.orValue([])) == 0 && !body.?data[?0].?release.hasValue()
            means: unknown
            message: the reply does not say that the message was released
    result: *first

  reject_held_message:
    description: Reject a held e-mail, so that it is never delivered.
    effect: write
    destructive: true
    parameters:
      id: *held
      notify: {type: boolean, description: Whether to tell the sender., default: false}
      message: {description: What to tell the sender.}
    steps:
      - request: POST /api/gateway/hold-reject
        json: {data: [{ids: ["{{ args.id }}"], notify: "{{ args.notify }}", message: "{{ args.message }}"}]}
        errors:
          - {when: "body.data[0].reject == false", message: the message was not rejected}
          - when: status == 200 && size(body.?fail.orValue([])) == 0 && !body.?data[?0].?reject.hasValue()
            means: unknown
            message: the reply does not say that the message was rejected
    result: *first

  block_sender:
    description: Block e-mail from a sender to one recipient.
    effect: write
    parameters:
      sender: {description: The sender's address., format: email, required: true}
      recipient: {description: The address of your user., format: email, required: true}
    steps:
      - request: POST /api/managedsender/permit-or-block-sender
        json: {data: [{sender: "{{ args.sender }}", to: "{{ args.recipient }}", action: block}]}
    result: *first

  block_url:
    description: Block a phishing link, or its whole domain, so that users cannot open it from e-mail.
    effect: write
    parameters:
      url: {description: The URL., format: uri, required: true}
      match: {description: Whether to block just this URL or its domain., enum: [explicit, domain], default: explicit}
      comment: {description: Why it is blocked.}
    steps:
      - request: POST /api/ttp/url/create-managed-url
        json:
          data:
            - {url: "{{ args.url }}", action: block, matchType: "{{ args.match }}", comment: "{{ args.comment }}", disableLogClick: false}
    result: *first

  remove_managed_url:
    description: Unblock a URL in e-mail, or stop permitting it, by removing its entry.
    effect: write
    parameters:
      id: {description: The id that list_managed_urls gives., required: true}
    steps:
      - request: POST /api/ttp/url/delete-managed-url
        json: *by_id

  remove_delivered_messages:
    description: Purge a delivered phishing or malicious e-mail from all mailboxes, by Message-ID or attachment hash (Threat Remediation).
    effect: write
    destructive: true
    parameters:
      value:
        description: The attachment's hash, or the Message-ID with its angle brackets.
        pattern: ^([0-9a-fA-F]{32,128}|<[^<>]+>)$
        required: true
      reason: {description: Why they are removed., required: true}
    steps:
      - request: POST /api/ttp/remediation/create
        json:
          data:
            - hashOrMessageId: "{{ args.value }}"
              searchBy: '{{ args.value.startsWith("<") ? "messageId" : "hash" }}'
              reason: "{{ args.reason }}"
    result: *first
