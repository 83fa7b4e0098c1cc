"""The dashboard, releases, and their PDFs and workbooks.

`tallies` says what is counted, `figures` gets those counts from the records or from a release, and `topics`
makes charts of them. These load DuckDB and SciPy, so views and jobs import them on first use.
"""
