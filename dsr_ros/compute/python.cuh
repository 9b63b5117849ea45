// Python's operators, where C++'s mean something else. What has no exact match does not compile.

namespace dsr {

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <class T> constexpr bool whole = same<T, int> || same<T, bool>;

template <class T, class V> __device__ void assign(T& name, V value) {
    static_assert(same<T, V> || (same<T, float> && whole<V>) || (same<T, int> && whole<V>),
                  "a name keeps the type of its first value: start a sum as splat(0) or 0.0");
    name = value;
}

template <class T> __device__ int integer(T value) {
    static_assert(whole<T>, "this takes ints of 32 bits only");
    return value;
}

template <class T> __device__ bool flag(T value) {
    static_assert(same<T, bool>, "outside a condition, `and` and `or` take flags only");
    return value;
}

// Fast division may be two last bits off. Dividing by an int is exact, as indices depend on it.
template <class A, class B> __device__ float divide(A a, B b) {
    if constexpr (whole<B>) return __fdiv_rn(a, b);
    else return a / b;
}

template <class A, class B> __device__ int floor_divide(A a, B b) {
    return integer(a) / integer(b) - (a % b != 0 && (a < 0) != (b < 0));
}

template <class A, class B> __device__ int modulo(A a, B b) { return a - floor_divide(a, b) * b; }

// Flags stay flags.
__device__ inline bool invert(bool a) { return !a; }
__device__ inline bool bit_and(bool a, bool b) { return a & b; }
__device__ inline bool bit_or(bool a, bool b) { return a | b; }
__device__ inline bool bit_xor(bool a, bool b) { return a ^ b; }
template <class A> __device__ int invert(A a) { return ~integer(a); }
template <class A, class B> __device__ int bit_and(A a, B b) { return integer(a) & integer(b); }
template <class A, class B> __device__ int bit_or(A a, B b) { return integer(a) | integer(b); }
template <class A, class B> __device__ int bit_xor(A a, B b) { return integer(a) ^ integer(b); }

__device__ inline float abs(float value) { return fabsf(value); }
__device__ inline int abs(int value) { return value < 0 ? -value : value; }

template <class A, class B, class... More> __device__ auto min(A a, B b, More... more) {
    if constexpr (sizeof...(more) > 0) return min(min(a, b), more...);
    else return b < a ? b : a;
}

template <class A, class B, class... More> __device__ auto max(A a, B b, More... more) {
    if constexpr (sizeof...(more) > 0) return max(max(a, b), more...);
    else return b > a ? b : a;
}

}  // namespace dsr
