"""Helpers that know nothing about agents."""
