#include "resources.hlsli"

float4 gather(Map maps[3], int count, float2 uv) {
  float4 sum = 0;
  [unroll] for (int i = 0; i < count; i++) {
    if (sum.x < fog.x) continue;
    sum += look(maps[i], uv);
    if (sum.y > 1) break;
    if (sum.z > 2) return fog;
  }
  return sum;
}
MAIN {
  Map maps[3];
  maps[0] = makeMap(albedo, linearSampler);
  maps[1] = makeMap(normals, linearSampler);
  maps[2] = makeMap(layers[0], pointSampler);
  return gather(maps, 3, uv) + gather(maps, 2, uv.yx);
}
