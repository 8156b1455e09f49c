#include "resources.hlsli"

struct Vertex { float4 position : SV_Position; float2 uv : TEXCOORD0; };
void emit(Vertex v, Map map, inout TriangleStream<Vertex> stream) {
  v.position += map.image.SampleLevel(map.filter, v.uv, 0);
  stream.Append(v);
}
[maxvertexcount(3)]
void main(triangle Vertex corners[3], inout TriangleStream<Vertex> stream) {
  for (int i = 0; i < 3; i++) emit(corners[i], makeMap(normals, pointSampler), stream);
}
