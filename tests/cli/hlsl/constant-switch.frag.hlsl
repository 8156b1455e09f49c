#include "resources.hlsli"

Map choose(int kind) {
  switch (kind) {
    case 0: return makeMap(albedo, linearSampler);
    case 1: return makeMap(normals, pointSampler);
    default: return makeMap(layers[kind], pointSampler);
  }
}
MAIN { return look(choose(0), uv) + look(choose(1), uv) + look(choose(3), uv); }
