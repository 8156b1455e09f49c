#version 450
// Steps of the Collatz sequence: neighbours part at every branch, and end far apart.
layout(local_size_x = 64) in;
layout(std430, binding = 0) writeonly buffer Steps { uint steps[]; };

void main() {
  uint n = gl_GlobalInvocationID.x + 1, count = 0;
  while (n != 1 && count < 400) {
    if (n % 2 == 0) n /= 2; else n = 3 * n + 1;
    count++;
  }
  steps[gl_GlobalInvocationID.x] = count;
}
