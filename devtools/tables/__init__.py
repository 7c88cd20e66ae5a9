"""Makes the tables that are built into the program. Each source imports its packages only when it is read."""
