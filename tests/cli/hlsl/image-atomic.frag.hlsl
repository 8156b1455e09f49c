#include "resources.hlsli"

[[vk::binding(10)]] RWTexture2D<uint> heat;
void warm(RWTexture2D<uint> image, int2 at) { InterlockedAdd(image[at], 1); }
MAIN {
  RWTexture2D<uint> image = heat;
  warm(image, id);
  warm(heat, mode);
  return 0;
}
