"""Text search: the hybrid index, knowledge bases and excerpts of large results."""
