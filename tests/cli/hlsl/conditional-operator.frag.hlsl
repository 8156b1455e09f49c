#include "resources.hlsli"

float4 either(bool first, Texture2D a, Texture2D b, float2 uv) {
  Texture2D image = first ? a : b;
  return image.Sample(linearSampler, uv);
}
MAIN { return either(true, albedo, normals, uv) - either(false, albedo, normals, uv); }
