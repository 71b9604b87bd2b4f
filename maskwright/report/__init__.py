"""The pictures and the page of `report.html`."""
