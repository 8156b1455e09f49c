"""The validator: the rules of the IR that every pass may rely on, and must keep."""
