#version 450
// Transposes an n x n matrix through a tile in shared memory.
layout(local_size_x = 8, local_size_y = 8) in;
layout(push_constant) uniform Push { uint n; };
layout(std430, binding = 0) readonly buffer Source { float source[]; };
layout(std430, binding = 1) writeonly buffer Target { float target[]; };
shared float tile[8][9];

void main() {
  uvec2 local = gl_LocalInvocationID.xy, cell = gl_GlobalInvocationID.xy;
  tile[local.y][local.x] = source[cell.y * n + cell.x];
  barrier();
  cell = gl_WorkGroupID.yx * 8 + local;
  target[cell.y * n + cell.x] = tile[local.x][local.y];
}
