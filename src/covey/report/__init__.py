"""Plotly figures and the HTML page, drawn from plain data. The figures are public as `covey.plot`."""
