#include "resources.hlsli"

float4 corners(Texture2D image, float2 uv, int reach) {
  return image.GatherRed(pointSampler, uv, int2(reach, 0), int2(0, reach), int2(-reach, 0), int2(0, -reach));
}
MAIN { return corners(albedo, uv, 1) + corners(normals, uv, 2); }
