"""The pages of the dashboard, of releases and of saved reports."""
