#version 450
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D source;
layout(binding = 1) uniform Blur { int radius; };
layout(binding = 2) uniform sampler2D noise;

void main() {
    vec2 aside = vec2(radius, 0) / 64.0;
    colour = textureLod(source, uv + aside, 0.0);
}
