"""The host's side of training: one loop, and what feeds it and watches it."""
