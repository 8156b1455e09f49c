#include "resources.hlsli"

int step(Map map, float2 uv) {
  if (look(map, uv).a < 0.5) discard;
  return 1;
}
MAIN {
  Map map = makeMap(albedo, linearSampler);
  float4 sum = 0;
  for (int i = 0; i < total; i += step(map, uv + i)) sum += fog;
  return sum;
}
