// A CUDA device on the host. Each thread of a block is a fibre that runs until it meets the others
// at a shuffle or a barrier, so warps are real. Every access is checked against its allocation.

#include <setjmp.h>
#include <ucontext.h>

#define __device__
#define __global__
#define __shared__ static
#define fabsf __builtin_fabsf
#define floorf __builtin_floorf
#define sqrtf __builtin_sqrtf
#define exp2f __builtin_exp2f
#define __fdiv_rn(a, b) (float(a) / float(b))
#define __uint_as_float(bits) __builtin_bit_cast(float, unsigned(bits))
#define __float_as_uint(value) __builtin_bit_cast(unsigned, float(value))
#define to_half(value) __builtin_bit_cast(Half, _Float16(value))
#define from_half(value) __builtin_bit_cast(_Float16, value)

static struct { unsigned x, y; } blockIdx, threadIdx;
static void** args;
static const char** extents;  // for each plane: its first element, and its allocation's two ends
static const char** recent[251];  // saves the search through them
static int faults;
static void run_thread();

template <class T> static T& checked(T* data, long index) {
    const char **&extent = recent[(unsigned long)data / 64 % 251], *at = (const char*)(data + index);
    if (!extent || *extent != (const char*)data)
        for (extent = extents; *extent != (const char*)data;) extent += 3;
    if (at >= extent[1] && at + sizeof(T) <= extent[2]) return data[index];
    return ++faults, *data;
}

static void atomicMin(unsigned* at, unsigned value) { if (value < *at) *at = value; }
static void atomicAdd(double* at, double value) { *at += value; }

constexpr unsigned MOST_THREADS = 1024;
static struct { jmp_buf place; bool started; char stack[1 << 15]; } fibres[MOST_THREADS];
static jmp_buf scheduler;
static unsigned waiting, meetings;

static void leave() {
    if (!_setjmp(fibres[threadIdx.x].place)) _longjmp(scheduler, 1);
}

static void __syncthreads() { ++waiting, leave(); }

static float __shfl_down_sync(unsigned mask, float value, unsigned step) {
    static float offers[2][MOST_THREADS];  // a thread may be one meeting ahead of the others
    float* offered = offers[meetings % 2];
    faults += mask != ~0u;
    offered[threadIdx.x] = value;
    __syncthreads();
    return threadIdx.x % 32 + step < 32 ? offered[threadIdx.x + step] : value;
}

static void live() {
    for (;;) run_thread(), leave();
}

static void resume() {
    auto& fibre = fibres[threadIdx.x];
    if (_setjmp(scheduler)) return;
    if (fibre.started) _longjmp(fibre.place, 1);
    ucontext_t start;
    getcontext(&start);
    start.uc_stack.ss_sp = fibre.stack, start.uc_stack.ss_size = sizeof fibre.stack;
    makecontext(&start, live, 0);
    fibre.started = true;
    setcontext(&start);
}

// Returns the number of faults. Rows of blocks run backwards: a kernel may rely on no order.
extern "C" int launch(unsigned columns, unsigned rows, unsigned threads, void** values,
                      const char** planes) {
    args = values, extents = planes, faults = 0;
    for (auto& extent : recent) extent = nullptr;
    for (blockIdx.y = rows; blockIdx.y-- > 0;)
        for (blockIdx.x = 0; blockIdx.x < columns; ++blockIdx.x)
            do {
                waiting = 0, ++meetings;
                for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) resume();
                if (waiting % threads) return ++faults;  // some threads left the others waiting
            } while (waiting);
    return faults;
}
