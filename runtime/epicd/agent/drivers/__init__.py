"""Drivers decide a run's next step. The research driver is in `epicd.research`."""
