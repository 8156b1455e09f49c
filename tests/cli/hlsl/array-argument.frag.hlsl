#include "resources.hlsli"

float4 layer(Texture2D images[4], int i, float2 uv) { return images[i].Sample(linearSampler, uv); }
MAIN { return layer(layers, 1, uv) + layer(layers, id, uv) + layer(layers, mode, uv); }
