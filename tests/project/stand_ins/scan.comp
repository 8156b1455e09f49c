#version 450
layout(binding = 0) buffer Data { uint sums[3]; } data;

void main() {
    for (int i = 1; i < 3; i++) data.sums[i] += data.sums[i - 1];
}
