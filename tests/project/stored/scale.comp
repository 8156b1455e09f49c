#version 450
layout(local_size_x = 2) in;
layout(constant_id = 0) const uint OFFSET = 1;
layout(push_constant) uniform Push { uint stride; };
layout(binding = 0) buffer Data { uint data[4]; };
layout(binding = 1) uniform usampler2D table;

void main() {
    uint i = gl_LocalInvocationID.x;
    data[i] = data[i] * FACTOR + OFFSET + stride + texelFetch(table, ivec2(0), 0).x;
}
