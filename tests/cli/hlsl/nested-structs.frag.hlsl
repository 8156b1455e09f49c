#include "resources.hlsli"

struct Material { Map maps[2]; Map detail; float4 tint; };
float4 shade(Material m, float2 uv) { return look(m.maps[0], uv) * look(m.maps[1], uv) + look(m.detail, uv) * m.tint; }
MAIN {
  Material m;
  m.maps[0] = makeMap(albedo, linearSampler);
  m.maps[1] = makeMap(normals, linearSampler);
  m.detail = makeMap(layers[2], pointSampler);
  m.tint = fog;
  Material copy = m;
  return shade(copy, uv);
}
