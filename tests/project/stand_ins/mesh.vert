#version 450
layout(location = 0) in vec3 position;
layout(binding = 0) uniform Camera { mat4 mvp; };

void main() {
    gl_Position = mvp * vec4(position, 1.0);
}
