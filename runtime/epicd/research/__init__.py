"""Tiered research: search queries, evidence, confidence and the ledger of claims."""
