#version 450
struct Light { vec3 color; };
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform Scene { float fog; Light lights[2]; };

void main() {
    colour = vec4(mix(lights[0].color + lights[1].color, vec3(0.5), fog), 1.0);
}
