"""Tables to figures, maps and one HTML page."""
