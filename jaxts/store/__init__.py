"""What is on disk, and the migrations. docs/run-folder.md gives the format."""
