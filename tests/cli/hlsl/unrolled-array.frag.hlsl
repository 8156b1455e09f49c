#include "resources.hlsli"

MAIN {
  Texture2D images[3];
  images[0] = albedo;
  images[1] = normals;
  images[2] = layers[1];
  float4 sum = 0;
  [unroll] for (int i = 0; i < 3; i++) sum += images[i].Sample(linearSampler, uv + sin(sum.xy)) * exp(fog * sum);
  return sum;
}
