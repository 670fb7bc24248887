"""All that goes to a model or an agent outside the daemon: disclosure, budgets and the record of it."""
