#version 450
layout(constant_id = 0) const int RADIUS = 1;
layout(constant_id = 3) const bool DIVIDES = false;
layout(binding = 0) buffer Row { float blurred; float row[]; };

void main() {
    float sum = 0.0;
    for (int i = 0; i <= 2 * RADIUS; i++) sum += row[i];
    blurred = DIVIDES ? sum / (2 * RADIUS + 1) : sum;
}
