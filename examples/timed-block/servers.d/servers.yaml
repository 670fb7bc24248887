# The first two are epicd's sample servers. Replace them with your own.
kind: Server
name: logs
command: [epicctl, sample-server, logs, "${AUTH_LOG:-}"]   # a synthetic sample if AUTH_LOG is unset
read_only: [failed_logins]
---
kind: Server
name: firewall
command: [epicctl, sample-server, firewall, "${STATE_DIRECTORY:-.}/blocked.txt"]   # only writes to this file
idempotent: [block_ip, unblock_ip]
---
kind: Server
name: hosts
commands:
  get_names:
    description: Look an address up in /etc/hosts.
    effect: read
    parameters: {ip: {description: The address., format: ip, required: true}}
    run: [getent, --service=files, hosts, "{{ args.ip }}"]
    exit_codes: [0, 2]   # 2 means that it is not there
    output: lines
---
kind: Server
name: chat
adapter: slack-channel
url: "${SLACK_URL:-https://slack.com}"
credentials: {token: "${SLACK_TOKEN}"}
settings: {channel: "${SLACK_CHANNEL:-#security}"}
---
kind: Adapter
name: slack-channel
credentials: {token: {description: "A bot token with the scope chat:write."}}
settings: {channel: {description: The channel to post in.}}
auth:
  - headers: {Authorization: "Bearer {{ credentials.token }}"}
errors:
  - {when: body.ok == false, message: "{{ body.error }}"}
operations:
  post:
    description: Post a message in the channel.
    effect: write
    parameters: {text: {description: The message., required: true}}
    steps:
      - request: POST /api/chat.postMessage
        json: {channel: "{{ settings.channel }}", text: "{{ args.text }}"}
