#version 450
// Rounds of rotations and sums over a ring of sixteen words that each invocation keeps.
layout(local_size_x = 128) in;
layout(push_constant) uniform Push { uint rounds; };
layout(std430, binding = 0) readonly buffer Keys { uvec4 keys[]; };
layout(std430, binding = 1) writeonly buffer Digests { uint digests[]; };

uint rotate(uint x, uint by) { return x << by | x >> 32 - by; }

void main() {
  uvec4 state = keys[gl_GlobalInvocationID.x];
  uint ring[16];
  for (uint i = 0; i < 16; i++) ring[i] = state[i % 4] * (2 * i + 1) + i;
  for (uint i = 0; i < rounds; i++) {
    uint word = rotate(ring[(i + 13) % 16] ^ ring[(i + 8) % 16] ^ ring[i % 16], 1);
    ring[i % 16] = word;
    state = uvec4(state.w, state.x + rotate(state.y ^ word, 7), state.y * 0x9e3779b1u, state.z ^ state.x);
  }
  digests[gl_GlobalInvocationID.x] = (state.x + state.y + state.z) % (state.w | 1);
}
