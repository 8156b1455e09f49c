#include "resources.hlsli"

static const int QUALITY = 2;
MAIN {
  Texture2D image;
  int level = QUALITY * 2;
  if (level > 3) image = albedo; else image = normals;
  return image.Sample(linearSampler, uv);
}
