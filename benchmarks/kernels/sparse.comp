#version 450
// A sparse matrix times a vector: rows of uneven length, and reads through indices.
layout(local_size_x = 64) in;
layout(push_constant) uniform Push { uint pitch; };
layout(std430, binding = 0) readonly buffer Lengths { uint lengths[]; };
layout(std430, binding = 1) readonly buffer Columns { uint columns[]; };
layout(std430, binding = 2) readonly buffer Weights { float weights[]; };
layout(std430, binding = 3) readonly buffer X { float x[]; };
layout(std430, binding = 4) writeonly buffer Y { float y[]; };

void main() {
  uint row = gl_GlobalInvocationID.x, end = row * pitch + lengths[row];
  float sum = 0.0;
  for (uint i = row * pitch; i < end; i++) sum += weights[i] * x[columns[i]];
  y[row] = sum;
}
