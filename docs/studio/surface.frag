#version 450
#extension GL_GOOGLE_include_directive : require

#ifdef FOG
#include "include/fog.glsl"
#endif

layout(constant_id = 0) const int LIGHTS = 1;

layout(location = 0) in vec3 normal;
layout(location = 1) in float depth;
layout(location = 0) out vec4 colour;

layout(binding = 0) uniform Scene { vec4 directions[4]; };

void main() {
    vec3 light = vec3(0.1);
    for (int i = 0; i < LIGHTS; i++)
        light += max(dot(normalize(normal), directions[i].xyz), 0.0);
#ifdef FOG
    light = fogged(light, depth);
#endif
    colour = vec4(light, 1.0);
}
