"""`agenthome new`"""
