#include "resources.hlsli"

struct Pair { Texture2D image; SamplerState filter; };
[[vk::binding(10)]] Pair pair;
float4 read(Pair p, float2 uv) { return p.image.Sample(p.filter, uv); }
MAIN { return read(pair, uv) + read(pair, uv.yx); }
