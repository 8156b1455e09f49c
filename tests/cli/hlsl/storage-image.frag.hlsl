#include "resources.hlsli"

struct Target { RWTexture2D<float4> image; int2 origin; };
void plot(Target target, int2 at, float4 colour) { target.image[target.origin + at] += colour; }
MAIN {
  Target target;
  target.image = canvas;
  target.origin = int2(mode, total);
  plot(target, id, fog);
  plot(target, id + 1, uv.xyxy);
  return 0;
}
