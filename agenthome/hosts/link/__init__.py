"""Calling a function on a host, and moving commits and files there."""
