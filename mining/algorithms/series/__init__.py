"""Time series: trend and season, the effect of a change, forecasts and the risk-adjusted CUSUM."""
