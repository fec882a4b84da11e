"""Hand-tuned operations. docs/performance.md gives the reason for each."""
