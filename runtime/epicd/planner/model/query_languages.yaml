# Requests and their queries in each language. The embedded model sees the nearest few before it composes a query.
# `named` is a regular expression over the tool's name and descriptions, and the first match is used.
# `about` has words of the requests that the language serves, since these seldom share a word with the tool.
# `grammar`, in llguidance's Lark syntax, is for a language whose syntax a small model gets wrong. Its terminals
# WORD and SNAKE_CASE are the words of the request and of earlier results, and a space may stand between any two.
# The subjects are made up, so that they favour no server.

- language: SQLite
  named: sqlite
  about: &tables table row column record where database
  queries:
    <<: &sql
      name and site of printers with duplex true: SELECT name, site FROM printers WHERE duplex = true
      print.jobs rows where state is on hold: SELECT * FROM print.jobs WHERE state = 'on hold'
      jobs with pages over 90 and site not oslo: SELECT * FROM jobs WHERE pages > 90 AND site <> 'oslo'
      printers that have no tray_id: SELECT * FROM printers WHERE tray_id IS NULL
      jobs whose title mentions invoice: SELECT * FROM jobs WHERE title LIKE '%invoice%'
      4 longest jobs by pages: SELECT * FROM jobs ORDER BY pages DESC LIMIT 4
      latest 15 print.jobs by sent_at, just site oslo: >-
        SELECT * FROM print.jobs WHERE site = 'oslo' ORDER BY sent_at DESC LIMIT 15
      first few rows of print.trays: SELECT * FROM print.trays LIMIT 10
      row count of print.trays: SELECT COUNT(*) FROM print.trays
      how many print.jobs w/ state held: SELECT COUNT(*) FROM print.jobs WHERE state = 'held'
      how many different owner_id in jobs: SELECT COUNT(DISTINCT owner_id) FROM jobs
      unique models in printers: SELECT DISTINCT model FROM printers
      how many printers grouped by model: SELECT model, COUNT(*) FROM printers GROUP BY model
      top 3 owner with the most rows in print.jobs: >-
        SELECT owner, COUNT(*) FROM print.jobs GROUP BY owner ORDER BY COUNT(*) DESC LIMIT 3
      asset_tag that occur more than once in printers: >-
        SELECT asset_tag, COUNT(*) FROM printers GROUP BY asset_tag HAVING COUNT(*) > 1
      avg pages in jobs for owner kim: SELECT AVG(pages) FROM jobs WHERE owner = 'kim'
      total cost grouped by tray in jobs, only site oslo: SELECT tray, SUM(cost) FROM jobs WHERE site = 'oslo' GROUP BY tray
      jobs with their printers.site, joined on printer_id: >-
        SELECT jobs.*, printers.site FROM jobs JOIN printers ON jobs.printer_id = printers.printer_id
      in printers change site to oslo for id 7: UPDATE printers SET site = 'oslo' WHERE id = 7
      clear out the jobs with tray_id 12: DELETE FROM jobs WHERE tray_id = 12
      add a row to sites with name ghent and floors 3: INSERT INTO sites (name, floors) VALUES ('ghent', 3)
      new table trays with id integer, label text: CREATE TABLE trays (id INTEGER, label TEXT)
    jobs with sent_at within the last 4 days: SELECT * FROM jobs WHERE sent_at > datetime('now', '-4 days')
    printers whose serviced_at is over 2 months ago: >-
      SELECT * FROM printers WHERE serviced_at < datetime('now', '-2 months')
    leases with ends_at in the coming 14 days: >-
      SELECT * FROM leases WHERE ends_at BETWEEN datetime('now') AND datetime('now', '+14 days')

- language: Cypher
  named: cypher
  about: node relationship graph connected linked path where
  queries:
    how many Printer nodes: MATCH (p:Printer) RETURN count(p)
    names of all Printer nodes with duplex true: MATCH (p:Printer) WHERE p.duplex = true RETURN p.name
    site of the Printer with name lobby-2: "MATCH (p:Printer {name: 'lobby-2'}) RETURN p.site"
    Job nodes with pages over 90, just the title: MATCH (j:Job) WHERE j.pages > 90 RETURN j.title
    4 longest Job by pages: MATCH (j:Job) RETURN j ORDER BY j.pages DESC LIMIT 4
    count Printer grouped by site: MATCH (p:Printer) RETURN p.site, count(p)
    which Job has Owner id kim SENT: "MATCH (o:Owner {id: 'kim'})-[:SENT]->(j:Job) RETURN j"
    which Job is QUEUED_ON the Printer named plotter: "MATCH (j:Job)-[:QUEUED_ON]->(p:Printer {name: 'plotter'}) RETURN j"
    Printer with no LOCATED_IN relationship: MATCH (p:Printer) WHERE NOT (p)-[:LOCATED_IN]->() RETURN p
    top 3 Owner by number of SENT: MATCH (o:Owner)-[r:SENT]->() RETURN o, count(r) AS n ORDER BY n DESC LIMIT 3
    shortest path from Owner id kim to Site name oslo: >-
      MATCH p = shortestPath((o:Owner {id: 'kim'})-[*]-(s:Site {name: 'oslo'})) RETURN p
    change state to idle on Printer name plotter: "MATCH (p:Printer {name: 'plotter'}) SET p.state = 'idle'"
    add a Site with name ghent: "CREATE (s:Site {name: 'ghent'})"
    remove the Job with id 12: "MATCH (j:Job {id: 12}) DETACH DELETE j"

- language: SQL
  named: sql|\bselect\b
  about: *tables
  queries:
    <<: *sql
    jobs with sent_at within the last 4 days: SELECT * FROM jobs WHERE sent_at > now() - INTERVAL '4 days'
    printers whose serviced_at is over 2 months ago: SELECT * FROM printers WHERE serviced_at < now() - INTERVAL '2 months'
    leases with ends_at in the coming 14 days: >-
      SELECT * FROM leases WHERE ends_at BETWEEN now() AND now() + INTERVAL '14 days'

- language: PromQL
  named: promql|metricsql
  about: metric series rate increase graph plot instant usage
  queries:
    plot queue_length for today: queue_length
    value of toner_ratio for site ghent: toner_ratio{site="ghent"}
    printers of site ghent whose toner_ratio is now below 0.2: toner_ratio{site="ghent"} < 0.2
    which printers have tray_open at 1: tray_open == 1
    what of job spooler is down: up{job="spooler"} == 0
    where is paper_left_sheets under 5% of paper_max_sheets: paper_left_sheets / paper_max_sheets < 0.05
    p90 of print_seconds_bucket over 15m: histogram_quantile(0.9, sum by (le) (rate(print_seconds_bucket[15m])))
    avg queue_length grouped by site: avg by (site) (queue_length)
    how many series of tray_open: count(tray_open)
    the 3 highest queue_length: topk(3, queue_length)
    top 4 by growth of jams_total in 2h: topk(4, increase(jams_total[2h]))
    by how much did jams_total rise in the last 2 hours, floor east: increase(jams_total{floor="east"}[2h])
    rate of pages_total over 10m, totalled for each tray: sum by (tray) (rate(pages_total[10m]))
    latest 2m rate of pages_total for site oslo: rate(pages_total{site="oslo"}[2m])
    peak queue_length during the last 6 hours: max_over_time(queue_length[6h])
  grammar: |
    start: expr
    expr: term (OPERATOR (("on" | "ignoring") labels)? term)*
    term: NUMBER | "(" expr ")" | series | aggregate | over_time | FUNCTION "(" (expr ("," (expr | STRING))*)? ")"
    aggregate: AGGREGATE (grouping operand | operand grouping?)
    operand: "(" (NUMBER ",")? expr ")"
    grouping: ("by" | "without") labels
    labels: "(" LABEL ("," LABEL)* ")"
    over_time: OVER_TIME "(" (NUMBER ",")? (series "[" DURATION | expr "[" DURATION ":" DURATION?) "]" ("," NUMBER)? ")"
    series: (METRIC selector? | selector) ("offset" DURATION)?
    selector: "{" LABEL MATCH STRING ("," LABEL MATCH STRING)* "}"
    AGGREGATE: /sum|avg|min|max|count|group|stddev|stdvar|topk|bottomk|quantile/
    OVER_TIME: /i?rate|increase|i?delta|deriv|changes|resets|predict_linear|[a-z]+_over_time/
    FUNCTION: /histogram_quantile|abs|absent|ceil|floor|round|sort|sort_desc|time|timestamp|scalar|vector|label_replace/
    OPERATOR: /[-+*\/%^<>]|[<>=!]=|and|or|unless/
    MATCH: /=|!=|=~|!~/
    METRIC: SNAKE_CASE | /ALERTS|(node|kube|container|process|go)_[a-zA-Z0-9_]+/
    LABEL: WORD | /job|instance|le|mode|namespace|pod|container|code|status/
    DURATION: /([0-9]+[smhdwy])+/
    NUMBER: /[0-9]+(\.[0-9]+)?(e[0-9]+)?/
    STRING: /"[^"\n]*"/

- language: LogQL
  named: logql
  about: log line grep
  queries:
    logs of printer lobby-2: '{printer="lobby-2"}'
    find "no toner" in the logs of queue plotter: '{queue="plotter"} |= "no toner"'
    site oslo, lines that say paper jam: '{site="oslo"} |= "paper jam"'
    lines with jam or stuck from unit spooler, floor east: '{unit="spooler", floor="east"} |~ "jam|stuck"'
    logs of unit spooler, but leave out the heartbeat lines: '{unit="spooler"} != "heartbeat"'
    json logs of queue plotter with pages over 90: '{queue="plotter"} | json | pages > 90'
    count the lines per 10m from site ghent: count_over_time({site="ghent"}[10m])
    rate of jam lines over 2m in site oslo, grouped by printer: sum by (printer) (rate({site="oslo"} |= "jam" [2m]))
  grammar: |
    start: logs | metric (/[<>\/]/ (metric | NUMBER))?
    logs: "{" LABEL MATCH STRING ("," LABEL MATCH STRING)* "}" (/[|!][=~]/ STRING)* ("|" parser ("|" field)*)?
    parser: "json" | "logfmt" | ("pattern" | "regexp") STRING
    field: LABEL (MATCH STRING | /[<>]=?|==/ (NUMBER | DURATION)) | "unwrap" LABEL
    metric: OVER_TIME "(" logs "[" DURATION "]" ")" | AGGREGATE (grouping operand | operand grouping?)
    operand: "(" (NUMBER ",")? metric ")"
    grouping: ("by" | "without") "(" LABEL ("," LABEL)* ")"
    AGGREGATE: /sum|avg|min|max|count|topk|bottomk/
    OVER_TIME: /rate|bytes_rate|(count|bytes|sum|avg|min|max|absent)_over_time/
    MATCH: /=|!=|=~|!~/
    LABEL: WORD | /job|app|service_name|namespace|pod|container|level/
    DURATION: /([0-9]+(ms|[smhdwy]))+/
    NUMBER: /[0-9]+(\.[0-9]+)?/
    STRING: /"[^"\n]*"/

- language: JQL
  named: jql
  about: issues tickets bugs tasks stories epics
  queries:
    tickets with status Waiting: status = "Waiting"
    tasks in PRN that nobody is assigned to: project = PRN AND issuetype = Task AND assignee IS EMPTY
    stories in INK reported by kim: project = INK AND issuetype = Story AND reporter = kim
    open bugs of PRN: project = PRN AND issuetype = Bug AND resolution = Unresolved
    INK tickets updated in the past 2 days: project = INK AND updated >= -2d
    issues that mention duplex, oldest first: text ~ "duplex" ORDER BY created ASC
    priority Low with the label toner: priority = Low AND labels = toner
    my tickets that are still open: assignee = currentUser() AND resolution = Unresolved
    what is in the current sprint of INK: project = INK AND sprint IN openSprints()
    overdue in PRN: project = PRN AND duedate < now() AND resolution = Unresolved

- language: Splunk SPL
  named: \bspl\b|splunk
  about: event log index sourcetype
  queries:
    events with state held in index printing: search index=printing state=held
    index spool, sourcetype cups, anything that says paper jam: search index=spool sourcetype=cups "paper jam"
    how many events grouped by site in index printing: search index=printing | stats count by site
    avg pages grouped by tray, index printing, not site oslo: search index=printing site!=oslo | stats avg(pages) by tray
    top 3 owner in index printing with pages over 90: search index=printing pages>90 | top limit=3 owner
    hourly count of jam in index spool: search index=spool "jam" | timechart span=1h count

- language: Kusto KQL
  named: kusto|log analytics|\bkql\b.*(azure|sentinel|defender)|(azure|sentinel|defender).*\bkql\b
  about: *tables
  queries:
    PrintJobs with State held: PrintJobs | where State == "held"
    Name of Printers whose Note mentions toner: Printers | where Note has "toner" | project Name
    PrintJobs with SentAt within the last 4 days: PrintJobs | where SentAt > ago(4d)
    how many PrintJobs with Pages over 90: PrintJobs | where Pages > 90 | count
    how many PrintJobs grouped by Site: PrintJobs | summarize count() by Site
    the 3 longest PrintJobs by Pages: PrintJobs | top 3 by Pages desc

- language: GitHub search
  named: github
  about: ""
  queries:
    acme/spooler, merged by kim: repo:acme/spooler is:merged author:kim
    open ones with the label toner in org acme: org:acme is:open label:toner
    toner_level anywhere in the acme org: toner_level org:acme
    max_trays in the rust files of acme/spooler: max_trays repo:acme/spooler language:rust
    rust projects on duplex printing, under 50 forks: duplex printing language:rust forks:<50

# Any other language is learned from the examples in the tool's own schema.
- language: search
  named: ""
  about: ""
  queries:
    "Syntax: such as 'toner owner:jo size:>5'\nRequest: files on duplex owned by kim, size under 20": duplex owner:kim size:<20
    "Syntax: such as 'tray=a3' or 'site=oslo,floor=2'\nRequest: printers on floor 5 with tray a4": floor=5,tray=a4
    "Syntax: such as 'kind = note AND shelf = A1'\nRequest: manuals on shelf C7": kind = manual AND shelf = C7
