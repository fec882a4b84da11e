"""The host side of training: configuration, run folders, selection and prediction."""
