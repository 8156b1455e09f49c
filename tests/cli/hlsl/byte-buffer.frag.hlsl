#include "resources.hlsli"

[[vk::binding(10)]] RWByteAddressBuffer bytes;
[[vk::binding(11)]] globallycoherent RWStructuredBuffer<uint> flags;
uint swap(RWByteAddressBuffer memory, uint at) { uint old = memory.Load(at); memory.Store(at, 1); return old; }
uint poll(globallycoherent RWStructuredBuffer<uint> from, uint at) { return from[at] + from[at]; }
MAIN { return swap(bytes, id) + swap(bytes, mode) + poll(flags, id) + poll(flags, mode); }
