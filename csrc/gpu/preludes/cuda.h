// CUDA's spelling of what gpu/kernels needs. With no include, NVRTC needs no toolkit.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef int i32;
typedef long long i64;

#define TC_FN __device__ __forceinline__
#define TC_DEVICE
#define TC_CONSTANT
#define TC_THREAD
#define TC_SHARED(type, name, count) __shared__ type name[count]
#define TC_BARRIER __syncthreads()
#define TC_UNROLL _Pragma("unroll")

// A bound on the threads alone makes ptxas spill registers to fit one more group.
#define TC_KERNEL(name) extern "C" __global__ void name
#define TC_KERNEL_WITH_BARRIERS(name) \
  extern "C" __global__ void __launch_bounds__(kGroupThreads, 4) name
#define TC_PARAMS(type) const __grid_constant__ type
#define TC_BUFFER(index)
#define TC_POSITION
#define TC_GROUP blockIdx.x
#define TC_GROUPS gridDim.x
#define TC_LANE threadIdx.x

TC_FN uint4 four_words(u32 x, u32 y, u32 z, u32 w) {
  uint4 words = {x, y, z, w};
  return words;
}

TC_FN float float_from_bits(u32 bits) {
  return __uint_as_float(bits);
}

TC_FN u32 bits_of_float(float value) {
  return __float_as_uint(value);
}

TC_FN float half_to_float(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

TC_FN u16 float_to_half(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

TC_FN u32 atomic_load_word(u32* word) {
  return *static_cast<volatile u32*>(word);
}

TC_FN u32 atomic_add_word(u32* word, u32 value) {
  return atomicAdd(word, value);
}

TC_FN void atomic_max_word(u32* word, u32 value) {
  atomicMax(word, value);
}

TC_FN void atomic_add_float(u32* word, float value) {
  atomicAdd(reinterpret_cast<float*>(word), value);
}

// On failure, *seen becomes what the word holds.
TC_FN bool atomic_replace_word(u32* word, u32* seen, u32 next) {
  u32 expected = *seen;
  *seen = atomicCAS(word, expected, next);
  return *seen == expected;
}
