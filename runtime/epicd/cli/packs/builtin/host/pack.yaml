summary: Answer questions about this host's units, journal, disks, sockets and logins, and restart a unit after approval.
next:
  - 'Try: epicctl run host "Which units have failed?"'
  - The journal needs the group systemd-journal, and a restart needs the privileged helper.
