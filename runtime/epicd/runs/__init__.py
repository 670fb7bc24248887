"""A run's admission, context and journal, and its threads, attachments, artifacts and retention."""
