kind: Adapter
name: proofpoint-tap
product: Proofpoint TAP
description: E-mail threat protection (Targeted Attack Protection), with malicious messages, clicks and campaigns.
sources:
  - {name: splunk-soar-connectors/proofpoint, revision: "63f0ab0", files: [proofpoint_consts.py, proofpoint_connector.py, proofpoint.json]}
  - {name: pfptcommunity/tap-api-python, revision: "ff23ad8", files: [src/tap_api/v2/]}
  - name: elastic/integrations
    revision: "01e2fd9d"
    files: [packages/proofpoint_tap/data_stream/message_blocked/agent/stream/httpjson.yml.hbs]
  - name: OpenCTI-Platform/connectors
    revision: "b789b4ae"
    files: [external-import/proofpoint-tap/proofpoint_tap/client_api/v2/campaign.py]
checked: >-
  Requests compared with the source of four third-party clients, not with a specification of the vendor's.
omitted:
  - Response actions, such as pulling a message from a mailbox or blocking a sender, which the sources do not show.
  - The report of top clickers, which the sources do not show.

hosts:
  api: {description: The TAP API., default: "https://tap-api-v2.proofpoint.com"}
credentials:
  principal: {description: The service principal., secret: false}
  secret: {description: Its secret.}
auth:
  - headers: {Authorization: "{{ basic(credentials.principal, credentials.secret) }}"}
test: {operation: search_blocked_clicks, arguments: {since: 5m, limit: 1}}

operations:
  search_delivered_messages:
    description: Search the phishing, malware and other malicious e-mails that were delivered to mailboxes, by recipient, sender or attachment hash.
    effect: read
    parameters: &of_messages
      user: &user {description: The e-mail address of the recipient., format: email}
      sender: &sender {description: The e-mail address of the sender., format: email}
      ip: {description: The IP address that sent the message.}
      hash: {description: The SHA-256 or MD5 hash of an attachment.}
      since: &since
        description: The earliest time, or how long ago; less than 7 days. Each hour takes one request of a daily quota.
        format: date-time
        default: 24h
      until: &until {description: The latest time., format: date-time, default: now}
    steps:
      - &messages
        request: GET /v2/siem/messages/delivered
        query: {format: json, interval: "{{ moment(page.start) }}/{{ moment(page.end) }}"}
        errors:
          - when: timestamp(body.queryEndTime) < moment(page.end) - duration("1m")
            message: TAP answered only up to {{ body.queryEndTime }} for the window that ends at {{ page.end }}
            means: partial
        items: body.messagesDelivered
        # An address is looked for as JSON text, since the sources have these fields both as one and as a list.
        where: >-
          (!has(args.user) || json([row.recipient]).lowerAscii().contains(json(args.user.lowerAscii())))
          && (!has(args.sender) || json([row.?sender.orValue(""), row.?fromAddress.orValue("")]).lowerAscii().contains(json(args.sender.lowerAscii())))
          && (!has(args.ip) || row.senderIP == args.ip)
          && (!has(args.hash) || row.messageParts != null && row.messageParts.exists(one, one.sha256 == args.hash.lowerAscii() || one.md5 == args.hash.lowerAscii()))
        # In whole minutes, since the API refuses a window of under 30 seconds.
        paging:
          style: window
          start: timestamp(int(moment(args.since)) / 60 * 60)
          end: timestamp(int(moment(args.until)) / 60 * 60)
          span: 1h

  search_blocked_messages:
    description: Search the malicious e-mails that were blocked or quarantined, by recipient, sender or attachment hash.
    effect: read
    parameters: *of_messages
    steps:
      - {<<: *messages, request: GET /v2/siem/messages/blocked, items: body.messagesBlocked}

  search_permitted_clicks:
    description: Find who clicked a phishing or malicious link in an e-mail and was let through to the site.
    effect: read
    parameters: &of_clicks
      user: *user
      sender: *sender
      url: {description: "A part of the link, such as its domain."}
      since: *since
      until: *until
    steps:
      - &clicks
        <<: *messages
        request: GET /v2/siem/clicks/permitted
        items: body.clicksPermitted
        where: >-
          (!has(args.user) || row.recipient.lowerAscii() == args.user.lowerAscii())
          && (!has(args.sender) || row.sender.lowerAscii() == args.sender.lowerAscii())
          && (!has(args.url) || row.url.lowerAscii().contains(args.url.lowerAscii()))

  search_blocked_clicks:
    description: Find the clicks on phishing or malicious links in e-mails that URL Defense blocked.
    effect: read
    parameters: *of_clicks
    steps:
      - {<<: *clicks, request: GET /v2/siem/clicks/blocked, items: body.clicksBlocked}

  get_threat:
    description: Get the summary of an e-mail threat, with its severity, spread, actors, malware families and techniques.
    effect: read
    parameters:
      threat_id: {description: "The id of the threat, from a message or a click.", required: true}
    steps:
      - request: GET /v2/threat/summary/{{ args.threat_id }}

  get_forensics:
    description: Get the sandbox forensics of an e-mail threat or a campaign, with indicators such as files, URLs, DNS look-ups and processes.
    effect: read
    parameters:
      id: {description: The id of the threat or the campaign., required: true}
      kind: {description: What the id belongs to., enum: [threat, campaign], default: threat}
    steps:
      - request: GET /v2/forensics
        query:
          threatId: {$if: args.kind == "threat", $first: ["{{ args.id }}"]}
          campaignId: {$if: args.kind == "campaign", $first: ["{{ args.id }}"]}
        items: body.reports

  list_campaigns:
    description: List the ids of the phishing and malware campaigns that were active during one day.
    effect: read
    parameters:
      until: {description: "The end of those 24 hours, or how long ago.", format: date-time, default: now}
    steps:
      - request: GET /v2/campaign/ids
        query:
          interval: '{{ cel.bind(end, moment(args.until), raw(end - duration("24h")) + "/" + raw(end)) }}'
          <<: &page {page: "{{ page.number }}", size: "{{ page.size }}"}
        errors:
          - {when: status == 404, message: "either no campaign was active on that day, or the url is wrong"}
        items: body.campaigns
        paging: &numbered {style: page, first: 1}

  get_campaign:
    description: Get the details of an e-mail campaign, with its threat actors, malware, techniques and member threats.
    effect: read
    parameters:
      campaign_id: {description: The id of the campaign., required: true}
    steps:
      - request: GET /v2/campaign/{{ args.campaign_id }}

  list_very_attacked_people:
    description: List the Very Attacked People (VAP), the users whom e-mail attacks target most, with their attack index.
    effect: read
    parameters:
      days: {type: integer, description: How many days to look back., enum: [14, 30, 90], default: 30}
    steps:
      - request: GET /v2/people/vap
        query: {window: "{{ args.days }}", <<: *page}
        items: body.users
        total: body.totalVapUsers
        paging: *numbered

  get_decoded_url:
    description: Decode a link that URL Defense rewrote (urldefense.com) back to the original URL.
    effect: read
    parameters:
      url: {description: The rewritten link., required: true}
    steps:
      - request: POST /v2/url/decode
        json: {urls: ["{{ args.url }}"]}
        errors:
          - {when: "body.urls[0].success == false", message: "{{ body.urls[0].error }}"}
    result: "{{ body.urls[0] }}"
