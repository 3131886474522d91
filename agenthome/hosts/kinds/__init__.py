"""The kinds of host. The class for `kind = "ssh"` is `ssh.Ssh`, and so on for each kind."""
