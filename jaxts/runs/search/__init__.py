"""Training a pool of trials, and choosing among their checkpoints without target labels."""
