"""Loads YAML folders into one immutable, validated snapshot."""
