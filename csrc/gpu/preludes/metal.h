// The Metal Shading Language's spelling of what gpu/kernels needs.

#include <metal_atomic>
#include <metal_stdlib>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t i8;
typedef int32_t i32;
typedef int64_t i64;

#define TC_FN METAL_FUNC
#define TC_DEVICE device
#define TC_CONSTANT constant
#define TC_THREAD thread
#define TC_SHARED(type, name, count) threadgroup type name[count]
#define TC_BARRIER metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup)
#define TC_UNROLL _Pragma("clang loop unroll(full)")

#define TC_KERNEL(name) [[kernel]] void name
#define TC_KERNEL_WITH_BARRIERS TC_KERNEL
#define TC_PARAMS(type) constant const type&
#define TC_BUFFER(index) [[buffer(index)]]
#define TC_POSITION                                 \
  , uint TC_GROUP [[threadgroup_position_in_grid]], \
      uint TC_GROUPS [[threadgroups_per_grid]],     \
      uint TC_LANE [[thread_position_in_threadgroup]]

TC_FN uint4 four_words(u32 x, u32 y, u32 z, u32 w) {
  return uint4(x, y, z, w);
}

TC_FN float float_from_bits(u32 bits) {
  return as_type<float>(bits);
}

TC_FN u32 bits_of_float(float value) {
  return as_type<u32>(value);
}

TC_FN float half_to_float(u16 bits) {
  return static_cast<float>(as_type<half>(bits));
}

TC_FN u16 float_to_half(float value) {
  return as_type<u16>(static_cast<half>(value));
}

TC_FN device metal::atomic<uint>* atomic_word(device u32* word) {
  return reinterpret_cast<device metal::atomic<uint>*>(word);
}

TC_FN u32 atomic_load_word(device u32* word) {
  return metal::atomic_load_explicit(atomic_word(word), metal::memory_order_relaxed);
}

TC_FN u32 atomic_add_word(device u32* word, u32 value) {
  return metal::atomic_fetch_add_explicit(atomic_word(word), value,
                                          metal::memory_order_relaxed);
}

TC_FN void atomic_max_word(device u32* word, u32 value) {
  metal::atomic_fetch_max_explicit(atomic_word(word), value,
                                   metal::memory_order_relaxed);
}

TC_FN void atomic_add_float(device u32* word, float value) {
  metal::atomic_fetch_add_explicit(reinterpret_cast<device metal::atomic<float>*>(word),
                                   value, metal::memory_order_relaxed);
}

// On failure, *seen becomes what the word holds.
TC_FN bool atomic_replace_word(device u32* word, thread u32* seen, u32 next) {
  return metal::atomic_compare_exchange_weak_explicit(atomic_word(word), seen, next,
                                                      metal::memory_order_relaxed,
                                                      metal::memory_order_relaxed);
}
