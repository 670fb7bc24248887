"""Knowledge bases: folders of documents, split into chunks and searched."""
