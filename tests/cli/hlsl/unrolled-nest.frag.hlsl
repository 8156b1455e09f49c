#include "resources.hlsli"

MAIN {
  Map maps[2][2];
  [unroll] for (int i = 0; i < 2; i++)
    [unroll] for (int j = 0; j < 2; j++) maps[i][j] = makeMap(layers[2 * i + j], linearSampler);
  float4 sum = 0;
  [unroll] for (int k = 0; k < 2; k++)
    [unroll] for (int l = 0; l <= k; l++) sum += look(maps[k][l], uv + sum.xy);
  return sum;
}
