# yaml-language-server: $schema=../schemas/epicd.schema.json
kind: PolicyTest
name: host
cases:
  - {name: a question needs nobody, agent: host, tool: host.read_journal, expect: auto}
  - name: a restart waits for a person
    agent: host
    tool: units.restart_unit
    arguments: {unit: nginx.service}
    expect: approve
  - name: a restart cannot turn the host off
    agent: host
    tool: units.restart_unit
    arguments: {unit: poweroff.target}
    expect: deny
  - {name: nor stop the daemon, agent: host, tool: units.restart_unit, arguments: {unit: epicd}, expect: deny}
