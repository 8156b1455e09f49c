#include "resources.hlsli"

MAIN {
  float4 sum = 0;
  [unroll] for (int y = -1; y <= 1; y++)
    [unroll] for (int x = -1; x <= 1; x++)
      sum += albedo.SampleLevel(linearSampler, uv, 0, int2(x, y)) * sin(sum) + normals.Load(int3(id, 0, 0), int2(y, x));
  return sum;
}
