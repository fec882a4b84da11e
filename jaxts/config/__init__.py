"""What to run: settings, defaults, presets and search spaces."""
