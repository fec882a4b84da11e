"""What a few target labels are used for. Arrays in and out: no network and no file."""
