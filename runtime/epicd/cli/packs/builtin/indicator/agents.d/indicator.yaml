# yaml-language-server: $schema=../schemas/epicd.schema.json
kind: Agent
name: indicator
description: Looks up one address, domain, URL or file hash, which is the whole request.
tools: $tools
steps:
  # Reports often write hxxps://example[.]com, so that nobody follows it.
  - {id: value, set: 'input.trim().replace("[.]", ".").replace("[:]", ":").replace("hxxp", "http", 1)'}
  - id: kind
    set: >-
      steps.value.matches(r'^\d{1,3}(\.\d{1,3}){3}$') ? "ipv4"
      : steps.value.matches(r'^[[:xdigit:]]*:[[:xdigit:]]*:[[:xdigit:]:.]*$') ? "ipv6"
      : steps.value.matches(r'^[[:xdigit:]]{32}$') ? "md5"
      : steps.value.matches(r'^[[:xdigit:]]{40}$') ? "sha1"
      : steps.value.matches(r'^[[:xdigit:]]{64}$') ? "sha256"
      : steps.value.matches(r'^(?i:https?)://\S+$') ? "url"
      : steps.value.matches(r'^([\w-]+\.)+[[:alpha:]][\w-]+$') ? "domain"
      : "not an address, a domain, a URL or a hash"
  # A product that fails is listed as undone, and the others still answer.
  - id: found
    parallel:
$steps
output: {indicator: "{{ steps.value }}", kind: "{{ steps.kind }}", found: "{{ steps.found }}"}
