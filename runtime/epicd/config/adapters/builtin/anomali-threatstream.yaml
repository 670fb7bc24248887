kind: Adapter
name: anomali-threatstream
product: Anomali ThreatStream
description: Threat intelligence platform, with observables and threat models.
sources:
  - name: splunk-soar-connectors/threatstream
    revision: "e4cb0d8"
    files: [threatstream_connector.py, threatstream_consts.py, threatstream.json]
  - name: demisto/content
    revision: "0334ea37"
    files: [Packs/Anomali_ThreatStream/Integrations/AnomaliThreatStreamv3/AnomaliThreatStreamv3.py]
checked: >-
  Requests compared with the source of a third-party connector; the intelligence path, its filters and the text search
  of threat models with a second. Unconfirmed: the order of threat models, which neither sorts. No source of the
  vendor's own was read.
omitted:
  - Totals of lists, which were not seen in the sources.
  - Changing a cloud record through an appliance.
  - Sandbox detonation, imports that need approval, tags, rules and investigations.

hosts:
  api: {description: "The API, or your appliance.", default: "https://api.threatstream.com"}
settings:
  remote_api: {description: "true for the cloud; false to read and add an appliance's own records.", default: "true"}
credentials:
  username: {description: The user's name., secret: false}
  api_key: {description: The user's API key.}
auth:
  - headers: {Authorization: "apikey {{ credentials.username }}:{{ credentials.api_key }}"}
errors:
  - {when: status < 300 && body.error != null, message: "{{ text }}"}
test: {operation: search_observables, arguments: {limit: 1}}

operations:
  get_ip_reputation:
    description: Look up whether an IP address is malicious in threat intelligence feeds, with confidence, severity and source.
    effect: read
    parameters:
      ip: {description: The IP address., format: ipv4, required: true}
    steps:
      - &lookup
        request: GET /api/v2/intelligence/
        query:
          <<: &newest {order_by: -created_ts, limit: "{{ page.size }}", offset: "{{ page.offset }}"}
          value: "{{ args.ip }}"
        items: body.objects
        # The API may also give values that are only alike.
        where: row.value.lowerAscii() == args.ip.lowerAscii()
        more: &goes_on size(body.objects) >= page.size || size(body.meta.next) > 0
        paging: &by_offset {style: offset, size: 1000}

  get_domain_reputation:
    description: Look up whether a domain is malicious in threat intelligence feeds, with confidence, severity and source.
    effect: read
    parameters:
      domain: {description: The domain name., required: true}
    steps:
      - <<: *lookup
        query: {<<: *newest, value: "{{ args.domain }}"}
        where: row.value.lowerAscii() == args.domain.lowerAscii()

  get_hash_reputation:
    description: Look up whether a file hash is known malware in threat intelligence feeds, with confidence, severity and source.
    effect: read
    parameters:
      hash: {description: "The file's MD5, SHA-1, SHA-256 or SHA-512.", required: true}
    steps:
      - request: GET /api/v2/intelligence/
        query: {<<: *newest, value: "{{ args.hash }}"}
        items: body.objects
        more: *goes_on
        paging: *by_offset

  search_observables:
    description: Search threat indicators (observables, IOCs) such as URLs and e-mail addresses, by value, tag, severity or status.
    effect: read
    parameters:
      value: {description: "A URL, an e-mail address or another value."}
      tag: &tag {description: A tag that it has.}
      severity: {description: Only those of this severity., enum: &severities [low, medium, high, very-high]}
      status: {description: Only those in this state., enum: &states [active, inactive, falsepos]}
      query: {description: A search in the Anomali filter language.}
    steps:
      - request: GET /api/v2/intelligence/
        query:
          <<: *newest
          value: "{{ args.value }}"
          tags.name: "{{ args.tag }}"
          meta.severity: "{{ args.severity }}"
          status: "{{ args.status }}"
          q: "{{ args.query }}"
        items: body.objects
        more: *goes_on
        paging: *by_offset

  get_passive_dns:
    description: Get the passive DNS history of a domain or an IP address, to see what it has resolved to.
    effect: read
    parameters:
      type: {description: What the value is., enum: [domain, ip], required: true}
      value: {description: The domain or IP address., required: true}
    steps:
      - request: GET /api/v1/pdns/{{ args.type }}/{{ args.value }}/
        query: {order_by: -last_seen}
        errors: [{when: body.success == false, message: "{{ text }}"}]
        items: body.results

  search_threat_models:
    description: Search threat actors, campaigns, threat bulletins, malware or other threat models, by name, tag or time.
    effect: read
    parameters:
      text: {description: "Words in its name, aliases, description or tags."}
      type:
        description: The kind of threat model. A threat bulletin is a tipreport. Vulnerabilities are found only if asked for.
        enum: &models [actor, campaign, incident, malware, signature, tipreport, ttp, vulnerability]
      tag: *tag
      since: {description: "Only those changed since this time, or so long ago, such as 24h.", format: date-time}
    steps:
      - request: GET /api/v1/threat_model_search/
        query:
          <<: *newest
          value: "{{ args.text }}"
          model_type: "{{ args.type }}"
          tags.name: "{{ args.tag }}"
          modified_ts__gte: "{{ moment(args.since) }}"
        items: body.objects
        more: *goes_on
        paging: *by_offset

  get_threat_model:
    description: Get the details of one threat actor, campaign, threat bulletin, incident or other threat model.
    effect: read
    parameters: &one_model
      type: {description: The kind of threat model. A threat bulletin is a tipreport., enum: *models, required: true}
      id: {type: integer, description: The id of the threat model., required: true}
    steps:
      - request: GET /api/v1/{{ args.type }}/{{ args.id }}/
        query: &remote
          remote_api: {$if: settings.remote_api == "true", $first: [true]}

  list_threat_model_observables:
    description: List the indicators (IOCs) associated with a threat actor, campaign, threat bulletin or incident.
    effect: read
    parameters: *one_model
    steps:
      - request: GET /api/v1/{{ args.type }}/{{ args.id }}/intelligence/
        query: {<<: *remote, limit: "{{ page.size }}", offset: "{{ page.offset }}"}
        items: body.objects
        more: *goes_on
        paging: *by_offset

  import_observable:
    description: Add an IP address, domain, URL, e-mail address or file hash as a private threat indicator, without approval.
    effect: write
    parameters:
      type: {description: What the value is., enum: [ip, domain, url, email, hash], required: true}
      value: {description: The value to add., required: true}
      indicator_type: {description: "Its itype, such as apt_ip, mal_domain or phish_url.", required: true}
      confidence: &confidence {type: integer, description: The confidence that it is malicious., minimum: 0, maximum: 100}
      severity: &severity {description: Its severity., enum: *severities}
      tags: {type: array, description: Tags to give it.}
      allow_unresolved: {type: boolean, description: Add a domain or URL even if its name does not resolve., default: false}
    steps:
      - request: PATCH /api/v1/intelligence/
        query: *remote
        json:
          objects:
            - srcip: {$if: args.type == "ip", $first: &value ["{{ args.value }}"]}
              domain: {$if: args.type == "domain", $first: *value}
              url: {$if: args.type == "url", $first: *value}
              email: {$if: args.type == "email", $first: *value}
              # Hashes of every kind go by this name.
              md5: {$if: args.type == "hash", $first: *value}
              itype: "{{ args.indicator_type }}"
              classification: private
              confidence: "{{ args.confidence }}"
              severity: "{{ args.severity }}"
              tags: "{{ args.tags }}"
          meta: {$if: 'args.allow_unresolved && args.type in ["domain", "url"]', allow_unresolved: true}

  update_observable:
    description: Mark a threat indicator as a false positive or inactive, or change its confidence or severity.
    effect: write
    parameters:
      id: {type: integer, description: The id of the observable., required: true}
      status: {description: The new state., enum: *states}
      confidence: *confidence
      severity: *severity
    steps:
      - request: PATCH /api/v2/intelligence/{{ args.id }}/
        json: {status: "{{ args.status }}", confidence: "{{ args.confidence }}", severity: "{{ args.severity }}"}
