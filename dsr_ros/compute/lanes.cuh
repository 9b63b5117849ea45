// What kernels are made of, for one pixel per thread. lanes.py documents each function.

template <class T> struct Plane {
    T* data;
    int width, pitch;
    __device__ T& at(int y, int x) const { return data[y * pitch + x]; }
};

namespace dsr {

__device__ inline float splat(float value) { return value; }
__device__ inline float columns(int x) { return x; }
__device__ inline int cell_of(int place, int scale) { return place / scale; }
__device__ inline float where(bool mask, float yes, float no) { return mask ? yes : no; }
__device__ inline float minimum(float p, float q) { return p < q ? p : q; }
__device__ inline float maximum(float p, float q) { return p > q ? p : q; }
__device__ inline bool known(float value) { return value == value; }
__device__ inline bool anywhere(bool mask) { return mask; }
__device__ inline float floor(float value) { return floorf(value); }
__device__ inline float sqrt(float value) { return sqrtf(value); }

__device__ inline float power_of_two(float whole) {
    return __uint_as_float(__float_as_uint(whole + 8388735.0f) << 23);
}

__device__ inline float weight(float power) { return power > -40 ? exp2f(power) : 0; }
__device__ inline float exponent(float value) { return int(__float_as_uint(value) >> 23) - 127; }

template <class T> __device__ float load(Plane<T> plane, int y, int x) { return plane.at(y, x); }
template <class T> __device__ float load_one(Plane<T> plane, int y, int x) { return plane.at(y, x); }

template <class T> __device__ float load_channel(Plane<T> plane, int y, int x) {
    return plane.at(y, x);
}

template <class T> __device__ float load_cells(Plane<T> plane, int y, int x, float) {
    return plane.at(y, x);
}

__device__ inline float load_sums(Plane<float> plane, int y, int x, int count) {
    float total = 0;
    for (int i = 0; i < count; ++i) total += plane.at(y, x + i);
    return total;
}

template <class T> __device__ float gather(Plane<T> plane, float y, float x) {
    return plane.at(y, x);
}

struct Pair { float first, second; };
struct Bytes { float a, b, c, d, e, f; };

__device__ inline Pair gather_pair(Plane<float> plane, float y, float x) {
    return {plane.at(y, x), plane.at(y, x + 1)};
}

__device__ inline Bytes gather_bytes(Plane<unsigned char> plane, float y, float x) {
    auto at = [&](int i) -> float { return plane.at(y, x + i); };
    return {at(0), at(1), at(2), at(3), at(4), at(5)};
}

__device__ inline void store(Plane<float> plane, int y, int x, float value) {
    if (x < plane.width) plane.at(y, x) = value;
}

template <class T> __device__ void store(Plane<T> plane, int y, int x, float value) {
    static_assert(sizeof(T) <= 2, "kernels write to planes of float32, uint16 and uint8");
    bool fits = value + 0.5f < float(1 << 8 * sizeof(T));
    if (x < plane.width) plane.at(y, x) = fits ? int(value + 0.5f) : 0;
}

__device__ inline void scatter_min(Plane<float> plane, float y, float x, float value, bool mask) {
    if (mask) atomicMin(reinterpret_cast<unsigned*>(&plane.at(y, x)), __float_as_uint(value));
}

// A block of threads works on a tile, and each of its warps on 8x4 pixels of that: an edge in the
// image then crosses few warps.
constexpr int WARP = 32, WARP_WIDTH = 8, WARP_HEIGHT = 4, WARPS = TILE * TILE / WARP;

__device__ inline int site_x() {
    int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    return blockIdx.x * TILE + warp % (TILE / WARP_WIDTH) * WARP_WIDTH + lane % WARP_WIDTH;
}

__device__ inline int site_y() {
    int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    return blockIdx.y * TILE + warp / (TILE / WARP_WIDTH) * WARP_HEIGHT + lane / WARP_WIDTH;
}

__device__ inline bool active(Plane<float> tiles, int y, int x, int scale) {
    return tiles.at(y * scale / TILE, x * scale / TILE) > 0;
}

// Every thread of a block must call this. One atomic addition serves them all.
__device__ inline void add_total(Plane<double> total, float value) {
    __shared__ float sums[WARPS];
    for (int step = WARP / 2; step > 0; step /= 2) value += __shfl_down_sync(~0u, value, step);
    if (threadIdx.x % WARP == 0) sums[threadIdx.x / WARP] = value;
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int warp = 1; warp < WARPS; ++warp) value += sums[warp];
    if (value != 0) atomicAdd(&total.at(0, 0), double(value));
}

}  // namespace dsr
