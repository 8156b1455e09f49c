#include "resources.hlsli"

Map tuned(Map map) {
  for (int i = 0; i < total; i++) {
    if (colours[i].x > 1) { map.scale = colours[i].yz; return map; }
  }
  if (mode == 2) discard;
  if (mode == 3) return map;
  map.scale *= 2;
  return map;
}
MAIN { return look(tuned(makeMap(albedo, linearSampler)), uv) + look(tuned(makeMap(normals, pointSampler)), uv); }
