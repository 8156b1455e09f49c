#include "resources.hlsli"

MAIN {
  Texture2D a = albedo, b = normals;
  float4 sum = 0;
  for (int i = 0; i < 3; i++) {
    sum += a.Sample(linearSampler, uv + sum.xy) * sin(sum);
    Texture2D other = a;
    a = b;
    b = other;
  }
  return sum;
}
