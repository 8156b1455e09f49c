"""The passes that regroup float arithmetic so that a GPU does less of it."""
