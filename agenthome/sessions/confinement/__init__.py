"""What an agent may touch, and the sandboxes that hold it to that.

`policy` says what is allowed. A runtime with a sandbox of its own is given that in its own terms.
`sandbox` puts ours around any other runtime, and around the checks of an agent's work.
"""
