"""A run's results in OUT, with `report.html` and `report.json`."""
