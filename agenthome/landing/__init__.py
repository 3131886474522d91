"""Getting agents' work onto main: forecasting conflicts, syncing, reviewing and landing."""
