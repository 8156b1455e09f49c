#include "resources.hlsli"

void pick(int which, out Texture2D image, inout Map map) {
  image = layers[which];
  map.image = normals;
}
MAIN {
  Texture2D image;
  Map map = makeMap(albedo, pointSampler);
  pick(1, image, map);
  float4 first = image.Sample(linearSampler, uv);
  pick(3, image, map);
  return first + image.Sample(linearSampler, uv) + look(map, uv);
}
