# yaml-language-server: $schema=../schemas/epicd.schema.json
# The helper runs this as root, for any unit. To narrow it, replace `format: unit` with `enum: [nginx.service, …]`.
kind: Server
name: units
privileged: true
commands:
  restart_unit:
    description: Restart a systemd unit or service.
    effect: write
    parameters:
      unit: {description: The name of the unit or service., format: unit, required: true}
    run: [systemctl, restart, "--", "{{ args.unit }}"]
    timeout: 4m   # by default, systemd gives a unit 90 s to stop and 90 s to start
