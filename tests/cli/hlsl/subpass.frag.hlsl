#include "resources.hlsli"

[[vk::binding(10)]] [[vk::input_attachment_index(0)]] SubpassInput<float4> below;
[[vk::binding(11)]] Buffer<float4> texels;
[[vk::binding(12)]] Texture2DMS<float4> samples;
struct Sources { Buffer<float4> texels; Texture2DMS<float4> samples; };
float4 mix(Sources from, SubpassInput<float4> under, int i) { return from.texels[i] + from.samples.Load(i, 1) + under.SubpassLoad(); }
MAIN {
  Sources from = { texels, samples };
  return mix(from, below, id) + mix(from, below, mode);
}
