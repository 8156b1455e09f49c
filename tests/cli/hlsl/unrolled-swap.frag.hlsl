#include "resources.hlsli"

MAIN {
  Texture2D a = albedo, b = normals;
  float4 sum = 0;
  [unroll] for (uint i = 5; i > 0; i--) {
    sum += a.Sample(linearSampler, uv + sum.xy) * sin(sum);
    Texture2D other = a;
    a = b;
    b = other;
  }
  return sum;
}
