#version 450
// A textured surface lit by three lamps, written as people write shaders: with helper functions,
// a struct, an early return and some work whose result is never used.
// lamps.frag.spv is made from this by `glslang -V lamps.frag -o lamps.frag.spv`.

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 0) out vec4 colour;

layout(set = 0, binding = 0) uniform sampler2D albedo;
layout(set = 0, binding = 1) uniform sampler2D detail;
layout(set = 0, binding = 2) uniform Lamps {
    vec4 place[3];
    vec4 tint[3];
} lamps;

struct Surface {
    vec3 normal;
    vec3 base;
    float roughness;
};

Surface surface_here() {
    Surface surface;
    surface.normal = normalize(normal);
    surface.base = texture(albedo, uv).rgb;
    surface.roughness = texture(detail, uv * 8.0).r;
    return surface;
}

vec3 light_from(int lamp, Surface surface) {
    vec3 towards = lamps.place[lamp].xyz - position;
    float facing = dot(surface.normal, normalize(towards));
    if (facing <= 0.0) {
        return vec3(0.0);
    }
    return lamps.tint[lamp].rgb * facing / (1.0 + dot(towards, towards));
}

void main() {
    Surface surface = surface_here();
    vec3 light = vec3(0.03);
    for (int lamp = 0; lamp < 3; lamp++) {
        light += light_from(lamp, surface);
    }
    colour = vec4(surface.base * light, 1.0);
}
