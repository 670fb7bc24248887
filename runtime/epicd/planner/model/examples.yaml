# What the embedded model is shown before each kind of question: a system text, then turns by the user and the model.
# The subjects are made up, so that they favour no server.

restating:
  - Say in plain words which function each message needs.
  - [avg pages per owner in print.jobs, Run a SQL query on a database table]
  - ["paper size on lobby-2?", Get the settings of a printer]
  - ["https://print.example.net/oslo/queues/plotter/jobs/412 wtf is this", Get the details of one print job]
  - [lösche die warteschlange plotter, Delete a print queue]
  - [unpaid invs for acme/ghent, List the invoices of a customer]
  - [wc -l notes.txt, Count the lines of a file]
  - ["bump timout to 5m on cfg:spool", Update the timeout of a configuration]

naming:
  - Answer briefly.
  - - |-
      Tools:
      - list_queues: List the print queues
      - describe_queue: Show the settings of one queue
      - cancel_job: Cancel a print job
      - run_report: Run a query on the job database
      - none: No tool does that

      An operator typed: "avg pages per owner in jobs"
      Which tool does that?
    - The best tool is `run_report`.
  - ["An operator typed: \"order more toner\"\nWhich tool does that?", The best tool is `none`.]
  - ["An operator typed: \"paper size on lobby-2?\"\nWhich tool does that?", The best tool is `describe_queue`.]

requesting:
  - Write a terse message that needs each function.
  - ["describe_queue(name): Show the settings of one queue", "paper size on lobby-2?"]
  - ["run_report(sql): Run a query on the database", avg pages per owner in jobs]
  - ["cancel_job(site, number): Cancel a print job", "kill https://print.example.net/oslo/jobs/412"]
  - ["list_invoices(customer): List invoices", unpaid invs for acme]

# One list, which the reply continues. A small model labels better so than in turns.
intent:
  - Label each chat message.
  - |-
    "new queue called plotter pls" is a command.
    "jo already cleared the queue" is a statement.
    "would deleting job 12 lose anything?" is a question.
    "leave lobby-2 alone, dont pause it" is a prohibition.
    "bounce the spooler on lobby-2" is a command.
    "might be worth purging old jobs some day" is a musing.
    "Could you book room 4 for noon?" is a command.
    "paused lobby-2 about an hour ago, all good" is a statement.
    "ban al from the plotter, he keeps jamming it" is a command.
    "who restarted the spooler" is a question.
    "job 12 has jammed twice, cancel it" is a command.
    "restart of the spooler took 4 min" is a statement.
    "i'd love to bin that plotter lol" is a musing.
    "lobby-2 needs a reset" is a command.
    "how can i move a job to another queue" is a question.
    "cancel job 7? hmm no, let it print" is a prohibition.
    "rm queue ghent/old" is a command.
    "the manual says to reset it twice, sounds odd" is a musing.
    "pausiere den drucker lobby-2" is a command.
    "[spool] job 44 cancelled by admin" is a statement.
    "I would like 200 copies of the flyer" is a command.
    Label the next.

# Here the model's turn is a list of calls. A model whose template knows nothing of tools learns the format here.
calling:
  - >-
    Call the function for the request. Take each value from the request, in the form that its parameter asks for.
    Leave out an optional parameter that the request does not mention.
  - - |-
      list_jobs: List the jobs of a printer
      - site (string): The site that owns it
      - printer (string)
      - state (optional, one of "held", "done")
      - owner (optional string)
      - limit (optional integer): Page size
      Request: held jobs on ghent/lobby-2
    - [{site: ghent, printer: lobby-2, state: held}]
  - - |-
      run_report: Run a report
      - sql (string): The SQL to run
      Request: avg pages per owner in print.jobs, only where color is true
    - [{sql: "SELECT owner, AVG(pages) FROM print.jobs WHERE color = true GROUP BY owner"}]
  - - |-
      get_job: Show a job
      - site (string)
      - printer (string)
      - number (integer)
      - verbose (optional boolean)
      Request: look at https://print.example.net/oslo/plotter/jobs/412
    - [{site: oslo, printer: plotter, number: 412}]
  - - |-
      ship_goods: Ship goods
      - goods (string)
      - port (string): The port and its country, such as 'Ghent, Belgium'
      - insured (optional boolean)
      - carrier (optional string)
      Request: Please ship green tea to Porto, insured, and rice to Genoa.
    - [{goods: green tea, port: "Porto, Portugal", insured: true}, {goods: rice, port: "Genoa, Italy"}]

confirming:
  - Answer yes or no.
  - ['Is "stuck" another way to say "state jammed"?', "Yes"]
  - ['Is "out of toner" another way to say "site Oslo"?', "No"]
  - ['Is "leased" another way to say "state idle"?', "No"]
  - ['Is "Norway" another way to say "site NO"?', "Yes"]
  - ['Is "colour" another way to say "duplex true"?', "No"]
  - ['Is "blank" another way to say "pages 0"?', "Yes"]
  - ['Is "Spain" another way to say "site BE"?', "No"]
  - ['Is "confidential" another way to say "state held"?', "No"]
  - ['Is "finished" another way to say "state done"?', "Yes"]

querying:
  - Write the SQL query for the request. Add no condition, and leave none out.
  - - "Columns:\njob: J-7\nowner: jo|al\npages: 120\nstate: held|done|jammed\nsite: NO|BE\nduplex: True|False\nRequest: select the stuck jobs with over 90 pages, except al's"
    - SELECT job FROM result WHERE state = 'jammed' AND pages > 90 AND owner != 'al';
  - ["Request: who submitted the most jobs", "SELECT owner FROM result GROUP BY owner ORDER BY COUNT(*) DESC LIMIT 1;"]
  - ["Request: how many sheets were churned out in Norway", SELECT SUM(pages) FROM result WHERE site = 'NO';]
  - ["Request: select jobs queued for jo that are not duplex", SELECT job FROM result WHERE owner = 'jo' AND duplex = false;]
  - ["Request: where was J-9 printed?", SELECT site FROM result WHERE job = 'J-9';]
  - ["Request: how many held jobs are there", SELECT COUNT(*) FROM result WHERE state = 'held';]
