"""Legalisation: passes that turn what HLSL compilers write into what Vulkan accepts."""
