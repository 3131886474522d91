"""An agent's own secrets, and what they let it do on a remote."""
