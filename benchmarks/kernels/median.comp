#version 450
// The median of each window of fifteen values, by an insertion sort in a local array.
const int WINDOW = 15;
layout(local_size_x = 64) in;
layout(std430, binding = 0) readonly buffer Values { float values[]; };
layout(std430, binding = 1) writeonly buffer Medians { float medians[]; };

void main() {
  float sorted[WINDOW];
  for (int i = 0; i < WINDOW; i++) {
    float value = values[gl_GlobalInvocationID.x + i];
    int j = i;
    for (; j > 0 && sorted[j - 1] > value; j--) sorted[j] = sorted[j - 1];
    sorted[j] = value;
  }
  medians[gl_GlobalInvocationID.x] = sorted[WINDOW / 2];
}
