"""The verbs, and the estimator."""
