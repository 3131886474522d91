"""What runs on a host when the lead calls. `hosts/` is the other end."""
