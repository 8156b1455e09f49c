#include "resources.hlsli"

MAIN {
  Map map;
  if (mode > 0) { map = makeMap(albedo, linearSampler); map.scale = fog.xy; }
  else map = makeMap(albedo, linearSampler);
  return look(map, uv);
}
