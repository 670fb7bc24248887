"""The playbook interpreter."""
