#include "resources.hlsli"

Texture2D choose(bool bumpy) {
  if (bumpy) return normals;
  return albedo;
}
MAIN {
  Texture2D a = choose(true), b = choose(false);
  return a.Sample(linearSampler, uv) + b.Sample(linearSampler, uv);
}
