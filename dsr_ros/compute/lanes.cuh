// What kernels are made of, for one pixel per thread. lanes.py documents each function.

template <class T> struct Plane {
    T* data;
    int width, pitch;
    __device__ T& at(int y, int x) const { return data[y * pitch + x]; }
};

template <class A, class B> struct Tuple2 { A a; B b; };
template <class A, class B, class C> struct Tuple3 { A a; B b; C c; };
template <class A, class B> __device__ Tuple2<A, B> tuple(A a, B b) { return {a, b}; }
template <class A, class B, class C> __device__ Tuple3<A, B, C> tuple(A a, B b, C c) {
    return {a, b, c};
}

namespace dsr {

__device__ inline float splat(float value) { return value; }
__device__ inline float columns(int x) { return x; }
__device__ inline float where(bool mask, float yes, float no) { return mask ? yes : no; }
__device__ inline float minimum(float p, float q) { return p < q ? p : q; }
__device__ inline float maximum(float p, float q) { return p > q ? p : q; }
__device__ inline bool known(float value) { return value == value; }
__device__ inline bool anywhere(bool mask) { return mask; }
__device__ inline float abs(float value) { return fabsf(value); }
__device__ inline float floor(float value) { return floorf(value); }
__device__ inline float sqrt(float value) { return sqrtf(value); }

__device__ inline float power_of_two(float whole) {
    return __uint_as_float(__float_as_uint(whole + 8388735.0f) << 23);
}

__device__ inline float exponent(float value) { return int(__float_as_uint(value) >> 23) - 127; }

template <class T> __device__ float load(Plane<T> plane, int y, int x) { return plane.at(y, x); }
template <class T> __device__ float load_one(Plane<T> plane, int y, int x) { return plane.at(y, x); }

template <class T> __device__ float load_channel(Plane<T> plane, int y, int x) {
    return plane.at(y, x);
}

template <class T> __device__ float load_cells(Plane<T> plane, int y, int x, float) {
    return plane.at(y, x);
}

template <class T> __device__ float gather(Plane<T> plane, float y, float x) {
    return plane.at(y, x);
}

template <class T> __device__ float gather_channel(Plane<T> plane, float y, float x, int channel) {
    return plane.at(y, x + channel);
}

__device__ inline void store(Plane<float> plane, int y, int x, float value) {
    if (x < plane.width) plane.at(y, x) = value;
}

__device__ inline void store(Plane<unsigned short> plane, int y, int x, float value) {
    if (x < plane.width) plane.at(y, x) = value + 0.5f < 65536.0f ? int(value + 0.5f) : 0;
}

__device__ inline void scatter_min(Plane<float> plane, float y, float x, float value, bool mask) {
    if (mask) atomicMin(reinterpret_cast<unsigned*>(&plane.at(y, x)), __float_as_uint(value));
}

// Every thread of a warp must call this.
__device__ inline void add_total(Plane<double> total, float value) {
    for (int step = warpSize / 2; step > 0; step /= 2) value += __shfl_down_sync(~0u, value, step);
    if (threadIdx.x % warpSize == 0 && value != 0) atomicAdd(total.data, double(value));
}

}  // namespace dsr
