#include "resources.hlsli"

MAIN {
  Texture2D image;
  if (mode > 0) image = albedo;
  float4 colour = fog;
  if (mode > 1) colour = image.Sample(linearSampler, uv);
  return colour;
}
