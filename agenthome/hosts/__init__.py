"""The sites: this machine, and the hosts.

A host is a way to run a command. It has its own copy of the repo, and the same agenthome, which
treats the agents there as local ones. A call sends it the name of a function. Each answer brings a
snapshot of the agent, and `mirror` stores that here.
"""
