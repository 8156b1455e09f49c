#include "resources.hlsli"

static Texture2D current = albedo;
static Map shared_map;
void setUp() { shared_map = makeMap(normals, pointSampler); }
float4 both(float2 uv) { return current.Sample(linearSampler, uv) + look(shared_map, uv); }
MAIN {
  setUp();
  float4 first = both(uv);
  current = layers[0];
  return first + both(uv.yx);
}
