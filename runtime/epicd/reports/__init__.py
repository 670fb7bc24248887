"""Read-only reports over what runs have stored: run views, incident reports, dashboards and policy replays."""
