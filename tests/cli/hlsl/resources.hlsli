[[vk::binding(0)]] Texture2D albedo;
[[vk::binding(1)]] Texture2D normals;
[[vk::binding(2)]] Texture2D layers[4];
[[vk::binding(3)]] SamplerState linearSampler;
[[vk::binding(4)]] SamplerState pointSampler;
[[vk::binding(5)]] StructuredBuffer<float4> colours;
[[vk::binding(6)]] StructuredBuffer<float4> tints;
[[vk::binding(7)]] RWStructuredBuffer<uint> counts;
[[vk::binding(8)]] RWTexture2D<float4> canvas;
[[vk::binding(9)]] cbuffer Scene { int mode; int total; float4 fog; };

struct Map { Texture2D image; SamplerState filter; float2 scale; };

Map makeMap(Texture2D image, SamplerState filter) {
  Map map;
  map.image = image;
  map.filter = filter;
  map.scale = float2(2, 3);
  return map;
}

float4 look(Map map, float2 uv) { return map.image.Sample(map.filter, uv * map.scale); }

#define MAIN float4 main(float2 uv : TEXCOORD0, nointerpolation int id : ID) : SV_Target
