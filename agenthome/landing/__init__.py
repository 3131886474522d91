"""Getting agents' work onto main: forecasting conflicts, syncing and landing."""
