"""`labelm serve`: a folder of sessions in a browser. It only reads, and runs no code that a session names."""
