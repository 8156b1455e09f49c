#include "resources.hlsli"

MAIN {
  Texture2D image;
  float4 sum = 0;
  for (int i = 0; i < total; i++) {
    if (i > 0) sum += image.Sample(linearSampler, uv);
    image = layers[i];
  }
  return sum;
}
