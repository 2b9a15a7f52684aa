// Element types, in the order of MLX's Dtype::Val. Shared with the GPU kernels.

enum Type {
  kBool,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kFloat32,
  kFloat64,
  kBfloat16,
  kComplex64,
  kTypeCount,
};

// How a converted element meets the one that is already in its place.
enum Combine { kAssign, kAdd };

TC_FN constexpr int size_of(Type t) {
  return t == kBool || t == kUint8 || t == kInt8                          ? 1
         : t == kUint16 || t == kInt16 || t == kFloat16 || t == kBfloat16 ? 2
         : t == kUint32 || t == kInt32 || t == kFloat32                   ? 4
                                                                          : 8;
}

TC_FN constexpr bool is_signed_integer(Type t) {
  return t >= kInt8 && t <= kInt64;
}
