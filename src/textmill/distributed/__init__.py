"""Running trials and predictions on a Dask cluster."""
