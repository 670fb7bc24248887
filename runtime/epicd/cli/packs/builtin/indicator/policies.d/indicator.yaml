# yaml-language-server: $schema=../schemas/epicd.schema.json
kind: Policy
name: indicator
agents: [indicator]
tiers:
  auto: $tools
