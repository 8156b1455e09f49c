#include "resources.hlsli"

MAIN {
  Map map = makeMap(albedo, linearSampler);
  float4 sum = 0;
  [loop] for (int i = 0; i < total; i++) {
    Map copy = map;
    copy.scale += sum.xy;
    sum += look(copy, uv);
    map = copy;
  }
  return sum;
}
