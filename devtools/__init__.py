"""The code behind ./dev. It runs on the system Python, so it needs only the standard library."""
