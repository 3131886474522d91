"""Taking checkpoints, which hooks and supervisors do. `agents/checkpoints/` brings one back."""
