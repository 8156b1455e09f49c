#include "resources.hlsli"

MAIN {
  Texture2D image = albedo;
  if (mode > 0) image = normals;
  return image.Sample(linearSampler, uv);
}
