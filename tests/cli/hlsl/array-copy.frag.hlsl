#include "resources.hlsli"

MAIN {
  Texture2D images[4] = layers;
  float4 sum = 0;
  for (int i = 0; i < total; i++) sum += images[i].Sample(linearSampler, uv);
  return sum;
}
