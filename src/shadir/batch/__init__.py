"""Many modules at once: which files of a folder count, and the processes that work on them."""
