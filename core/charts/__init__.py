"""Charts. Describe one with `Chart` and `Plot`, and show it with the `{% chart %}` tag.

>>> from core.charts import Axis, Chart, Plot, Series
>>> plot = Plot([Series("Deaths", [12, 1500])], ["Women", "Men"], y=Axis("Patients"))
>>> chart = Chart("Deaths", "Of 9,000 patients.", ["Sex", "Deaths"], [["Women", 12], ["Men", 1500]], plot)
>>> chart.text_rows
[['Women', '12'], ['Men', '1,500']]
>>> Chart.from_json(chart.to_json()) == chart
True

`plotly_json` draws a plot for a page, `image` as PNG or SVG, and `pdf` lays out any number of charts.
"""

from core.charts.chart import Chart
from core.charts.plot import Axis, Band, Plot, ReferenceLine, Series

__all__ = ["Axis", "Band", "Chart", "Plot", "ReferenceLine", "Series"]
