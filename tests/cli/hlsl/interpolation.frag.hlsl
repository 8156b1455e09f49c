#include "resources.hlsli"

float4 main(float2 uv : TEXCOORD0, float4 colour : COLOR) : SV_Target {
  return EvaluateAttributeAtSample(colour, 1) + EvaluateAttributeSnapped(colour, int2(1, 2))
       + EvaluateAttributeAtCentroid(uv.x);
}
