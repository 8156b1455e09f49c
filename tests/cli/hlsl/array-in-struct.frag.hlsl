#include "resources.hlsli"

struct Stack { Texture2D images[4]; SamplerState filter; };
float4 layer(Stack stack, int i, float2 uv) {
  Texture2D image = stack.images[i];
  return image.Sample(stack.filter, uv);
}
MAIN {
  Stack stack;
  stack.images = layers;
  stack.filter = pointSampler;
  return layer(stack, 2, uv) + layer(stack, mode, uv);
}
