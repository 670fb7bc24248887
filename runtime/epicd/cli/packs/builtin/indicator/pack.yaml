summary: Look an address, domain, URL or file hash up in every adapter that is turned on, at once.
next:
  - 'Try: epicctl run indicator 203.0.113.45'
  - After you turn on another adapter, delete the pack's files and add it again.
