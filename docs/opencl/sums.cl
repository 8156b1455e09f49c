// Adds up the values of each work-group, whose size is a power of two.
kernel void sum(global const float *values, global float *sums, local float *scratch, float scale) {
    size_t id = get_local_id(0);
    scratch[id] = values[get_global_id(0)] * scale;
    for (size_t step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < step) scratch[id] += scratch[id + step];
    }
    if (id == 0) sums[get_group_id(0)] = scratch[0];
}
