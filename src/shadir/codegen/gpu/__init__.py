"""Code for GPUs: one invocation to a thread, from one emitter and a small file for each vendor."""
