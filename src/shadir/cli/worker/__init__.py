"""The resident worker behind the launcher, which is the C program in the project's launcher/.

A *supervisor* imports the command once, and forks *runners* so that one is always idle. A runner
accepts a call, takes on the caller's folder, environment and descriptors, runs the command, and
gives them up again.

A runner serves many calls, because a fork with its copy-on-write faults costs five times as much
as optimising a typical shader. It is replaced after any call that fails or is signalled, and
when it has grown large.
"""
