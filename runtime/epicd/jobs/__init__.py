"""Unattended work: triggers, automations, and jobs with a contract."""
