#include "resources.hlsli"

struct Shadow {
  Texture2D<float> depths;
  SamplerComparisonState compare;
  float test(float2 uv, float depth) { return depths.SampleCmp(compare, uv, depth); }
};
[[vk::binding(10)]] Texture2D<float> shadowMap;
[[vk::binding(11)]] SamplerComparisonState shadowSampler;
MAIN {
  Shadow shadow = { shadowMap, shadowSampler };
  return shadow.test(uv, fog.x) + shadow.test(uv.yx, fog.y);
}
