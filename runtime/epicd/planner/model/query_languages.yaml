# What the embedded model is shown before it composes a query: requests and their queries, in the tool's language.
# `named` is a regular expression over the tool's name and descriptions, and the first match is used.
# `about` has words of the requests that the language serves, since these seldom share a word with the tool.
# The subjects are made up, so that they favour no server.

- language: SQLite
  named: sqlite
  about: &tables table row column record where database
  queries:
    name and site of printers with duplex true: SELECT name, site FROM printers WHERE duplex = true
    in printers change site to oslo for id 7: UPDATE printers SET site = 'oslo' WHERE id = 7
    total pages grouped by site in jobs, sent_at within 4 days: >-
      SELECT site, SUM(pages) FROM jobs WHERE sent_at > datetime('now', '-4 days') GROUP BY site
    4 longest jobs by pages: SELECT * FROM jobs ORDER BY pages DESC LIMIT 4
    number of jobs w/ state held: SELECT COUNT(*) FROM jobs WHERE state = 'held'
    printers grouped by model: SELECT model, COUNT(*) FROM printers GROUP BY model

- language: SQL
  named: sql|\bselect\b
  about: *tables
  queries:
    name and site of printers with duplex true: SELECT name, site FROM printers WHERE duplex = true
    3 owners with the most rows in print.jobs: >-
      SELECT owner, COUNT(*) FROM print.jobs GROUP BY owner ORDER BY COUNT(*) DESC LIMIT 3
    total pages grouped by site in jobs, sent_at within 4 days: >-
      SELECT site, SUM(pages) FROM jobs WHERE sent_at > now() - INTERVAL '4 days' GROUP BY site
    4 longest jobs by pages: SELECT * FROM jobs ORDER BY pages DESC LIMIT 4
    number of print.jobs w/ state held: SELECT COUNT(*) FROM print.jobs WHERE state = 'held'
    max cost grouped by tray in jobs, just site oslo: SELECT tray, MAX(cost) FROM jobs WHERE site = 'oslo' GROUP BY tray

- language: PromQL
  named: promql
  about: metric series rate increase graph plot instant usage
  queries:
    plot queue_length for today: queue_length
    printers of site ghent whose toner_ratio is now below 0.2: toner_ratio{site="ghent"} < 0.2
    p90 of print_seconds_bucket over 15m: histogram_quantile(0.9, sum by (le) (rate(print_seconds_bucket[15m])))
    avg queue_length grouped by site: avg by (site) (queue_length)
    the 3 highest queue_length: topk(3, queue_length)
    growth of jams_total in the last 2 hours, floor east: increase(jams_total{floor="east"}[2h])
    total rate of pages_total over 10m for each tray: sum by (tray) (rate(pages_total[10m]))
    latest 2m rate of pages_total for site oslo: rate(pages_total{site="oslo"}[2m])

- language: LogQL
  named: logql
  about: log line grep
  queries:
    lines per 10m from site ghent: count_over_time({site="ghent"}[10m])
    logs of printer lobby-2: '{printer="lobby-2"}'
    find "no toner" in the logs of queue plotter: '{queue="plotter"} |= "no toner"'
    unit spooler, leave out heartbeat: '{unit="spooler"} != "heartbeat"'
    site oslo, anything that says paper jam: '{site="oslo"} |= "paper jam"'

- language: JQL
  named: jql
  about: issues tickets bugs tasks stories epics
  queries:
    tickets with status Waiting: status = "Waiting"
    tasks in PRN that nobody has: project = PRN AND issuetype = Task AND assignee IS EMPTY
    INK tickets updated in the past 2 days: project = INK AND updated >= -2d
    issues that mention duplex, oldest first: text ~ "duplex" ORDER BY created ASC
    priority Low with the label toner: priority = Low AND labels = toner
    what I still have open: assignee = currentUser() AND resolution = Unresolved

- language: GitHub search
  named: github
  about: ""
  queries:
    acme/spooler, merged by kim: repo:acme/spooler is:merged author:kim
    toner_level anywhere in the acme org: toner_level org:acme
    rust projects on duplex printing, under 50 forks: duplex printing language:rust forks:<50

# Any other language is learned from the examples in the tool's own schema.
- language: search
  named: ""
  about: ""
  queries:
    "Syntax: such as 'toner owner:jo size:>5'\nRequest: files on duplex owned by kim, size under 20": duplex owner:kim size:<20
    "Syntax: such as 'tray=a3' or 'site=oslo,floor=2'\nRequest: printers on floor 5 with tray a4": floor=5,tray=a4
    "Syntax: such as 'kind = note AND shelf = A1'\nRequest: manuals on shelf C7": kind = manual AND shelf = C7
