"""The page of `shadir explain`. `recording` watches a pipeline, and `page` lays out what it saw."""
