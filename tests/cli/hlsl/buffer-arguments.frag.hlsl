#include "resources.hlsli"

float4 sum(StructuredBuffer<float4> items, int count) {
  float4 result = 0;
  for (int i = 0; i < count; i++) result += items[i] * sin(result) + cos(result.yzwx);
  return result;
}
void tally(RWStructuredBuffer<uint> into, int at) { InterlockedAdd(into[at], 1); into[at + 1] = 2; }
MAIN {
  tally(counts, id);
  tally(counts, mode);
  return sum(colours, total) + sum(tints, mode) + sum(tints, id);
}
