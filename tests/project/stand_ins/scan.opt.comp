#version 450
layout(binding = 0) buffer Data { uint sums[3]; } data;

// What a faulty optimiser might make of scan.comp.
void main() {
    for (int i = 1; i < 2; i++) data.sums[i] += data.sums[i - 1];
}
