# yaml-language-server: $schema=../schemas/epicd.schema.json
kind: Server
name: host
commands:
  list_failed_units:
    description: List the systemd units and services that have failed.
    effect: read
    run: [systemctl, list-units, --state=failed, --output=json]
    output: json
  list_services:
    description: List the systemd services, and whether each is running.
    effect: read
    run: [systemctl, list-units, --type=service, --output=json]
    output: json
  get_unit_status:
    description: Show the status of one systemd unit or service, such as whether it is running and since when.
    effect: read
    parameters:
      unit: {description: The name of the unit or service., format: unit, required: true}
    run:
      - systemctl
      - show
      - --property=Id,Description,LoadState,ActiveState,SubState,Result,StateChangeTimestamp,NRestarts,MainPID
      - --
      - "{{ args.unit }}"
  read_journal:
    description: Read the latest log lines from the journal, for the whole host or for one unit or service.
    effect: read
    parameters:
      unit: {description: The name of the unit or service., format: unit}
      priority: {description: Only lines this severe or worse., enum: [crit, err, warning, notice, info]}
      minutes: &minutes {description: Only the last so many minutes., type: integer, minimum: 1, maximum: 525600}
      lines: &lines {description: How many lines., type: integer, minimum: 1, maximum: 5000, default: 100}
    run:
      - journalctl
      - --quiet
      - --output=short-iso
      - "--lines={{ args.lines }}"
      - "--unit={{ args.unit }}"
      - "--priority={{ args.priority }}"
      - "--since=-{{ args.minutes }}min"
    output: lines
    groups: &readers [systemd-journal, adm, wheel]
  get_disk_usage:
    description: Show how full each disk or file system is, and how much space is free.
    effect: read
    run: [df, --human-readable, --local, --exclude-type=tmpfs, --exclude-type=devtmpfs]
  get_memory_usage:
    description: Show how much memory and swap is used and free.
    effect: read
    run: [free, --human]
  list_listening_sockets:
    description: List the TCP and UDP ports that are open and listening on this host.
    effect: read
    run: [ss, --listening, --tcp, --udp, --numeric]
  list_connections:
    description: List the established TCP connections, with each peer's address.
    effect: read
    run: [ss, --tcp, --numeric]
  list_sessions:
    description: Show who is logged in now.
    effect: read
    run: [who, --heading]
  list_ssh_logins:
    description: List the latest successful SSH logins, with the user and the address that each came from.
    effect: read
    parameters: {minutes: *minutes, lines: *lines}
    run:
      - journalctl
      - --quiet
      - --output=short-iso
      - --reverse
      - "--lines={{ args.lines }}"
      - "--since=-{{ args.minutes }}min"
      - "--grep=^Accepted "
      - --identifier=sshd
      - --identifier=sshd-session
      - _UID=0
    exit_codes: [0, 1]   # 1 means that no line matched
    output: lines
    groups: *readers
  get_hostname:
    description: Show this host's name.
    effect: read
    run: [uname, --nodename]
