"""`agenthome team adopt`"""
