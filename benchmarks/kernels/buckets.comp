#version 450
// Counts keys into a large table, with one buffer atomic for each.
layout(local_size_x = 256) in;
layout(push_constant) uniform Push { uint size; };
layout(std430, binding = 0) readonly buffer Keys { uint keys[]; };
layout(std430, binding = 1) buffer Table { uint table[]; };

void main() {
  uint key = keys[gl_GlobalInvocationID.x] * 0x9e3779b1u;
  atomicAdd(table[(key ^ key >> 15) % size], 1);
}
