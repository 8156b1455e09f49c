#include "resources.hlsli"

MAIN {
  Map maps[2];
  maps[0] = makeMap(albedo, linearSampler);
  maps[1] = makeMap(normals, pointSampler);
  maps[mode].scale = fog.xy;
  return look(maps[0], uv) + look(maps[1], uv) + maps[id].scale.x;
}
