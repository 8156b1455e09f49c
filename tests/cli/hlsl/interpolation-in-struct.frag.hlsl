#include "resources.hlsli"

struct Varyings { float2 uv : TEXCOORD0; float4 colours[2] : COLOR; };
float4 centred(float4 colour) { return EvaluateAttributeAtCentroid(colour); }
float4 main(Varyings v) : SV_Target {
  return centred(v.colours[1]) + centred(v.colours[0]) + EvaluateAttributeAtSample(v.uv, 2).xyxy;
}
