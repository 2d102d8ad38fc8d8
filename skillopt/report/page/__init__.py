"""What the HTML page shows, worked out from a stored run. `report/html.py` renders it."""
