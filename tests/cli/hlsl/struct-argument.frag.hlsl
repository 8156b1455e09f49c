#include "resources.hlsli"

float4 heavy(Map map, float2 uv) {
  float4 sum = 0;
  for (int i = 0; i < total; i++) sum += look(map, uv + i) * sin(fog * i) + cos(sum) * exp(sum.yzwx);
  return sum;
}
MAIN {
  return heavy(makeMap(albedo, linearSampler), uv) + heavy(makeMap(normals, pointSampler), uv)
       + heavy(makeMap(layers[1], pointSampler), uv.yx);
}
