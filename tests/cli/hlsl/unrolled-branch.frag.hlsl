#include "resources.hlsli"

MAIN {
  float4 sum = 0;
  [unroll] for (int i = 0; i < 40; i++) {
    Texture2D image;
    if (i % 2 == 0) image = albedo; else image = normals;
    sum += image.Sample(linearSampler, uv + sum.xy);
  }
  return sum;
}
