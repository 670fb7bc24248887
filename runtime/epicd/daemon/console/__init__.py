"""The web console's static files and its login."""
