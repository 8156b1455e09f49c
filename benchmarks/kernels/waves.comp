#version 450
// A sum of damped waves: little but sin, exp, log and pow.
layout(local_size_x = 64) in;
layout(push_constant) uniform Push { uint terms; };
layout(std430, binding = 0) buffer Values { float values[]; };

void main() {
  float x = values[gl_GlobalInvocationID.x], sum = 0.0;
  for (uint k = 1; k <= terms; k++)
    sum += sin(x * k) * exp(-x / k) + log(x + k) / pow(x + k, 1.5);
  values[gl_GlobalInvocationID.x] = sum;
}
