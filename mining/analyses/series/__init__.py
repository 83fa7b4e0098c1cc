"""What is changing: trend, season and forecast, the effect of a change, and the CUSUM."""
