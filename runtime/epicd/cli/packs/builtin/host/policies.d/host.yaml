# yaml-language-server: $schema=../schemas/epicd.schema.json
kind: Policy
name: host
tiers:
  auto: [
    host.list_failed_units, host.list_services, host.get_unit_status, host.read_journal, host.get_disk_usage,
    host.get_memory_usage, host.list_listening_sockets, host.list_connections, host.list_sessions,
    host.list_ssh_logins, host.get_hostname]
  approve: [units.restart_unit]
rules:
  # Restarting a unit also starts it, and starting one of these stops the host or opens a root shell.
  - name: only-ordinary-units-restart
    tier: deny
    match: units.restart_unit
    when: >-
      args.unit.endsWith(".target") || args.unit.matches(
        r'^(systemd-(poweroff|(soft-)?reboot|halt|kexec|exit|suspend.*|hibernate|hybrid-sleep)|debug-shell|emergency|rescue)(\.service)?$')
  - name: epicd-does-not-restart-itself
    tier: deny
    match: units.restart_unit
    when: args.unit.matches(r'^epicd(-helper)?(\.\w+)?$')
