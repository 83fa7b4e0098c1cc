"""The whole report as a PDF or a workbook."""
