typedef struct { char a; long b; short c; float3 d; } Padded;
typedef struct __attribute__((packed)) { char c; int i; } Packed;
typedef union { struct { char a; long b; } s; uchar raw[16]; } Punned;
typedef struct { int x[3]; } Triple;

constant int table[4] = {10, 20, 30, 40};
constant int *constant rows[2] = {table + 1, &table[3]};
global int counter = 100;

inline int spoil(Padded p) { p.b += p.a; return p.b + p.c + p.d.z; }
kernel void by_value(global int *out, Padded p) {
    out[0] = spoil(p);
    out[1] = spoil(p) + sizeof p;
}

static int peek(Punned u) { return u.raw[3]; }
static int relay(Punned u) { Punned copy = u; return peek(copy); }
kernel void padding(global int *out) {
    Punned u;
    for (int i = 0; i < 16; i++) u.raw[i] = i + out[0];
    out[1] = relay(u);
}

kernel void copies(global int *out) {
    Triple a = {{out[0], 2, 3}}, b = a;
    b.x[1] = 9;
    out[0] = a.x[1];
    out[1] = b.x[0] + b.x[1];
}

kernel void packed(global Packed *p) { p[get_global_id(0)].i += p[get_global_id(0)].c; }

kernel void constants(global int *out) {
    int i = get_global_id(0);
    out[i] = *rows[i] + (atomic_inc(&counter) >= 100);
}

static int where(int *p) { *p += 1; return to_global(p) ? 1 : to_local(p) ? 2 : 3; }
kernel void spaces(global int *out) {
    local int shared;
    int own = 0;
    shared = 0;
    out[0] = 100 * where(out + 1) + 10 * where(&shared) + where(&own);
    out[1] += shared + own;
}

kernel void walk(global int *out) {
    int a[4] = {1, 2, 3, 4}, sum = 0;
    for (int *p = a + 4; p != a;) sum = 10 * sum + *--p;
    vstore2((int2)(7, 8), 0, a + 1);
    out[0] = sum;
    out[1] = a[2];
}

// Work-items leave the loop on different trips, and then meet at the barrier.
kernel void reverse(global int *out, local int *scratch) {
    int i = get_local_id(0), trips = 0;
    for (;; trips++) {
        if (trips == i) break;
        if (trips > 99) return;
    }
    scratch[i] = out[get_global_id(0)] + trips;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = scratch[get_local_size(0) - 1 - i];
}

kernel void duff(global int *out) {
    int count = out[get_global_id(0)], n = (count + 2) / 3, sum = 0;
    switch (count % 3) {
        case 0: do { sum += 100;
        case 2: sum += 10;
        case 1: sum += 1; } while (--n > 0);
    }
    out[get_global_id(0)] = sum;
}

kernel void staged(global int *out, local int *scratch) {
    event_t done = async_work_group_strided_copy(scratch, out, 2, 2, 0);
    wait_group_events(1, &done);
    out[1] = scratch[0] + scratch[1];
}

kernel void grid(global int *out, global int *absent) {
    out[get_global_linear_id()] =
        1000 * get_work_dim() + 100 * get_global_size(1) + 10 * get_group_id(1) + !absent
        * get_num_groups(get_work_dim() + 5);
}

kernel void rounding(global int *out, float x) {
    out[0] = convert_int_rtn(x) + convert_uchar_sat(x);
    out[1] = convert_char_sat_rte(-100 * x);
    ushort bits;
    vstore_half_rtp(x / 2.5f - 1e-6f, 0, (half *)&bits);
    out[2] = bits;
}

kernel void gather(global int4 *out, Padded p) {
    int2 pair = out->zy * out->x;
    int4 mixed = (int4)(p.d.y, pair.y, 9, pair.x);
    *out = p.a ? *out : mixed;
}
