#version 450
// Sorts each block of 256 keys in shared memory, by a network of exchanges.
const uint GROUP = 256;
layout(local_size_x = GROUP) in;
layout(std430, binding = 0) buffer Keys { uint keys[]; };
shared uint block[GROUP];

void main() {
  uint t = gl_LocalInvocationID.x;
  block[t] = keys[gl_GlobalInvocationID.x];
  barrier();
  for (uint run = 2; run <= GROUP; run <<= 1) {
    for (uint gap = run >> 1; gap > 0; gap >>= 1) {
      uint other = t ^ gap;
      if (other > t) {
        uint a = block[t], b = block[other];
        if ((a > b) == ((t & run) == 0)) {
          block[t] = b;
          block[other] = a;
        }
      }
      barrier();
    }
  }
  keys[gl_GlobalInvocationID.x] = block[t];
}
