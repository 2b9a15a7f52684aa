// The kernels' prelude in C++ for OpenCL, whose named address spaces match Metal's.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;
typedef u32 uint4 __attribute__((ext_vector_type(4)));
typedef signed char i8;
typedef int i32;
typedef long i64;

#define TC_FN inline
#define TC_DEVICE __global
#define TC_CONSTANT __constant
#define TC_THREAD __private
#define TC_SHARED(type, name, count) __local type name[count]
#define TC_BARRIER barrier()
#define TC_UNROLL

#define TC_KERNEL(name) __kernel void name
#define TC_KERNEL_WITH_BARRIERS TC_KERNEL
#define TC_PARAMS(type) __constant const type&
#define TC_BUFFER(index)
#define TC_POSITION , u32 TC_GROUP, u32 TC_GROUPS, u32 TC_LANE

void barrier();
uint4 four_words(u32 x, u32 y, u32 z, u32 w);
float float_from_bits(u32 bits);
u32 bits_of_float(float value);
float half_to_float(u16 bits);
u16 float_to_half(float value);
u32 atomic_load_word(__global u32* word);
u32 atomic_add_word(__global u32* word, u32 value);
void atomic_max_word(__global u32* word, u32 value);
void atomic_add_float(__global u32* word, float value);
bool atomic_replace_word(__global u32* word, __private u32* seen, u32 next);
