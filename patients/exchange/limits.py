"""The most that an import may bring. docs/import-export.md lists these."""

MEGABYTE = 1_000_000

FILES = 100  # In one upload.
FILE_BYTES = 1_000 * MEGABYTE
ROW_CHARACTERS = 1_000_000
CELL_CHARACTERS = 131_072  # The csv module's own limit.
COLUMNS = 2_000
ROWS_PER_PATIENT = 200_000
NESTING = 64
WORKBOOK_BYTES = 1_000 * MEGABYTE  # Unpacked.
SHEET_CELLS = 15_000_000
ERRORS_LISTED = 10_000
SEGMENTS_PER_MESSAGE = 10_000
