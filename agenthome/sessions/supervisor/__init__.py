"""The process in an agent's window that starts its runtime, and watches it until it exits.

It runs outside any sandbox. It records the agent's activity and output, types its messages, and
tells a person when one is needed.
"""
