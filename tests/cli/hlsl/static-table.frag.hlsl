#include "resources.hlsli"

static Texture2D table[3];
float4 fetch(int i, float2 uv) { return table[i].Sample(linearSampler, uv); }
MAIN {
  table[0] = albedo;
  table[1] = normals;
  table[2] = layers[3];
  return fetch(0, uv) + fetch(2, uv) * fetch(1, uv);
}
