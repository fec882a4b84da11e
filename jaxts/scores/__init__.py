"""Judging a model without target labels: arrays in, numbers out."""
