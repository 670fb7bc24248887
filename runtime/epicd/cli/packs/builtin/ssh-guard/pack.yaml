summary: Block addresses that keep failing to log in over SSH, for an hour, in nftables.
next:
  - Each block waits for `epicctl approve`. For automatic blocks, change the marked line in policies.d/ssh-guard.yaml.
  - Add your public ranges to that file, so that they are never blocked.
  - The daemon needs the group systemd-journal, and the privileged helper.
