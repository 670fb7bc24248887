"""`tail` and `journal` triggers: reading a log, matching its lines, and counting them."""
