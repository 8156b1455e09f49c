#version 450

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 0) out vec3 outNormal;
layout(location = 1) out float outDepth;

layout(push_constant) uniform View { mat4 transform; };

void main() {
    gl_Position = transform * vec4(position, 1.0);
    outNormal = normal;
    outDepth = length(gl_Position.xyz);
}
