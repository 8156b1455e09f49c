#include "resources.hlsli"

float4 tap(float2 uv, int2 offset) {
  return albedo.Sample(linearSampler, uv, offset) * sin(fog * uv.x)
       + normals.SampleGrad(pointSampler, uv, fog.xy, fog.zw, offset.yx);
}
MAIN { return tap(uv, int2(1, 0)) + tap(uv, int2(-1, 2)) + tap(uv.yx, int2(0, 3)); }
