#version 450
layout(location = 0) in vec4 position;
layout(location = 0) out vec2 unread;
layout(location = 1) out vec2 uv;

void main() {
    gl_Position = position;
    unread = position.zw;
    uv = position.xy * 0.5;
}
