// Tensors, whose channels lie side by side. channels.py documents each function.

struct Half { unsigned short bits; };

namespace dsr {

__device__ inline void convert(float value, float& result) { result = value; }

__device__ inline void convert(float value, Half& result) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
}

__device__ inline void convert(Half value, float& result) {
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
}

// Each 16 bytes of a pixel go out in one store.
template <class T, class Channels>
__device__ void store_channels(Plane<T> tensor, int y, int x, Channels channels) {
    constexpr int group = 16 / sizeof(T), groups = (Channels::size + group - 1) / group;
    struct alignas(16) Group { T items[group]; };
#pragma unroll
    for (int first = 0; first < Channels::size; first += group) {
        Group values;
#pragma unroll
        for (int i = 0; i < group; ++i)
            convert(first + i < Channels::size ? float(channels[first + i]) : 0.f, values.items[i]);
        int column = x * groups * group + first;
        if (column < tensor.width) reinterpret_cast<Group&>(tensor.at(y, column)) = values;
    }
}

template <class T> __device__ float load_halved(Plane<T> tensor, int y, int x, int channel) {
    float value;
    convert(tensor.at(y / 2, x / 2 * 16 + channel), value);
    return value;
}

}  // namespace dsr
