"""Processes: a private Ray, their threads and their memory."""
