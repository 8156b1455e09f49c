#include "resources.hlsli"

MAIN {
  Texture2D image;
  int which = id + mode;
  float scale = 1;
  if (total > 0) { image = layers[which]; scale = colours[id].x; } else image = layers[which];
  return image.Sample(linearSampler, uv) * scale;
}
