"""From a task to main: assigning, verifying, forecasting conflicts and landing."""
