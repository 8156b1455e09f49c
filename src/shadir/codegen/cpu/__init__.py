"""The CPU back end: invocations are the lanes of a vector, and divergent flow is masked."""
