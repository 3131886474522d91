"""The backlog: tasks that wait for `run`, and the record of each attempt at them."""
