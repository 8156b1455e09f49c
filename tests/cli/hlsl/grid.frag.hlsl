#include "resources.hlsli"

[[vk::binding(10)]] Texture2D grid[2][3];
MAIN { return look(makeMap(grid[1][2], linearSampler), uv) + look(makeMap(grid[mode][total], pointSampler), uv); }
