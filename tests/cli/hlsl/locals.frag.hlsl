#include "resources.hlsli"

MAIN {
  Texture2D image = albedo;
  SamplerState filter = linearSampler;
  float4 first = image.Sample(filter, uv);
  image = normals;
  return first + image.Sample(filter, uv);
}
