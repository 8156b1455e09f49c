// The work of the eight compute shaders in tests/run/kernels, in OpenCL C. Buffers come first, in
// the order of their bindings, and then the push constants.

kernel void saxpy(global const float *x, global float *y, uint n, float a) {
  uint i = get_global_id(0);
  if (i < n) y[i] = a * x[i] + y[i];
}

#define TILE 16

kernel void matmul(global const float *a, global const float *b, global float *c, uint n) {
  local float tile_a[TILE][TILE], tile_b[TILE][TILE];
  uint x = get_local_id(0), y = get_local_id(1);
  uint column = get_global_id(0), row = get_global_id(1);
  float sum = 0.0f;
  for (uint base = 0; base < n; base += TILE) {
    tile_a[y][x] = a[row * n + base + x];
    tile_b[y][x] = b[(base + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = 0; k < TILE; k++) sum += tile_a[y][k] * tile_b[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}

#define GROUP 256

kernel void reduce(global const float *values, global float *sums) {
  local float partial[GROUP];
  uint t = get_local_id(0), i = get_group_id(0) * 2 * GROUP + t;
  partial[t] = values[i] + values[i + GROUP];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint stride = GROUP / 2; stride > 0; stride >>= 1) {
    if (t < stride) partial[t] += partial[t + stride];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (t == 0) sums[get_group_id(0)] = partial[0];
}

kernel void scan(global const uint *values, global uint *sums) {
  local uint stage[2][GROUP];
  uint t = get_local_id(0), side = 0;
  stage[0][t] = values[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint offset = 1; offset < GROUP; offset <<= 1) {
    uint sum = stage[side][t];
    if (t >= offset) sum += stage[side][t - offset];
    side ^= 1;
    stage[side][t] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  sums[get_global_id(0)] = stage[side][t];
}

kernel void nbody(global const float4 *bodies, global float4 *accelerations, uint n, float softening) {
  uint i = get_global_id(0);
  if (i >= n) return;
  float3 at = bodies[i].xyz, sum = 0.0f;
  for (uint j = 0; j < n; j++) {
    float4 body = bodies[j];
    float3 offset = body.xyz - at;
    float inverse = rsqrt(dot(offset, offset) + softening);
    sum += offset * (body.w * inverse * inverse * inverse);
  }
  accelerations[i] = (float4)(sum / (float)n, 0.0f);
}

kernel void mandelbrot(global uint *counts, uint width, uint limit, float left, float top, float pitch) {
  uint column = get_global_id(0), row = get_global_id(1), i = 0;
  float cx = left + column * pitch, cy = top + row * pitch, x = 0.0f, y = 0.0f;
  for (; i < limit; i++) {
    if (x * x + y * y > 4.0f) break;
    float next = x * x - y * y + cx;
    y = 2.0f * x * y + cy;
    x = next;
  }
  counts[row * width + column] = i;
}

constant float WEIGHTS[5] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};

kernel void blur(global const float *source, global float *target, int width, int height) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x >= width || y >= height) return;
  float sum = 0.0f;
  for (int dy = -2; dy <= 2; dy++) {
    for (int dx = -2; dx <= 2; dx++) {
      int at = clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1);
      sum += WEIGHTS[dy + 2] * WEIGHTS[dx + 2] * source[at];
    }
  }
  target[y * width + x] = sum;
}

kernel void histogram(global const float *samples, global uint *totals, uint n, uint chunk) {
  local uint counts[GROUP];
  uint t = get_local_id(0);
  counts[t] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  uint begin = get_group_id(0) * chunk, end = min(begin + chunk, n);
  for (uint i = begin + t; i < end; i += GROUP)
    atomic_inc(&counts[min((uint)(samples[i] * (float)GROUP), GROUP - 1u)]);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (counts[t] != 0) atomic_add(&totals[t], counts[t]);
}
