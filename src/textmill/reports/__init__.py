"""The model report and the data report: single HTML files with no script and no outside asset."""
