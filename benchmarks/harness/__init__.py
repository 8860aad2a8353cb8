"""What every family of races shares: timing, data and the table of results."""
