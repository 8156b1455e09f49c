#version 450
// Each point walks down a decision tree of vec4 nodes: every read depends on the one before.
layout(local_size_x = 64) in;
layout(push_constant) uniform Push { uint size; };
layout(std430, binding = 0) readonly buffer Nodes { vec4 nodes[]; };
layout(std430, binding = 1) readonly buffer Points { vec4 points[]; };
layout(std430, binding = 2) writeonly buffer Leaves { uint leaves[]; };

void main() {
  vec4 point = points[gl_GlobalInvocationID.x];
  uint at = 1;
  while (at < size) {
    bvec4 above = greaterThan(point, nodes[at]);
    at = 2 * at + uint(above.x ^^ above.y ^^ above.z ^^ above.w);
  }
  leaves[gl_GlobalInvocationID.x] = at;
}
