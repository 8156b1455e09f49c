#version 450
layout(location = 1) in vec2 uv;
layout(location = 0) out vec4 colour;

void main() {
    colour = vec4(uv, 0.0, 1.0);
}
