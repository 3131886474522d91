"""What runs on a host when the lead calls."""
