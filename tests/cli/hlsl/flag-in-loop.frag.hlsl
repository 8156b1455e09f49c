#include "resources.hlsli"

MAIN {
  bool bumpy = false;
  float4 sum = 0;
  for (int i = 0; i < total; i++) {
    Texture2D image = albedo;
    if (bumpy) { image = normals; bumpy = sum.x > 0; }
    sum += image.Sample(linearSampler, uv + sum.xy);
  }
  return sum;
}
