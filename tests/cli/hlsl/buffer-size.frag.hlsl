#include "resources.hlsli"

uint size(StructuredBuffer<float4> items) {
  uint count, stride;
  items.GetDimensions(count, stride);
  return count;
}
uint larger(StructuredBuffer<float4> a, StructuredBuffer<float4> b) { return max(size(a), size(b)); }
MAIN { return larger(colours, tints) + size(tints); }
