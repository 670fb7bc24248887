"""Ready configurations, which `epicctl packs add` copies from builtin/ as plain files."""
