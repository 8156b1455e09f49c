#include "resources.hlsli"

float4 blur(Texture2D image, SamplerState filter, float2 uv) {
  float4 sum = 0;
  for (int i = 0; i < total; i++) sum += image.Sample(filter, uv + i) * sin(fog * i) + cos(sum);
  return sum;
}
MAIN {
  return blur(albedo, linearSampler, uv) + blur(normals, pointSampler, uv) + blur(layers[id], pointSampler, uv);
}
