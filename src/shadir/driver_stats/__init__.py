"""What a Vulkan driver's compiler reports about a shader: `shadir stats --driver`.

`client.py` sends modules to `server.py`, which runs in a process of its own, with the environment
that `chips.py` chooses. That process alone loads Vulkan.
"""
