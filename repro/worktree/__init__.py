"""The user's tree: what is in it, what git says of it, and a snapshot of it. It is only read."""
