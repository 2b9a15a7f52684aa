// What the host tells the kernels. Offsets and strides are in elements, counted from
// the start of a buffer. Each struct fits the 4 KB that Metal and CUDA pass by value.

enum Limit {
  kGroupThreads = 256,
  kGpuLoops = 40,
  kGpuAxes = 25,
  kGpuDigits = 48,
  kRoundPairs = 6,    // that one locate launch places
  kRoundTables = 6,   // and the buffers that it reads them from
  kScanSpan = 2048,   // regions in one group's scan
  kSumChunk = 256,    // elements that a thread sums before one atomic add
  kLaunchItems = 24,  // of a list, whose buffers one launch binds
  kTileSide = 64,     // in elements of up to 4 bytes
};

// How a thread combines its elements with the destination.
enum Access {
  kAccessAlone,  // no other thread writes there
  kAccessAtomic,
  kAccessReduced,  // the innermost loop stays on one element, and is combined first
};

// An Order::kLastOnly is two launches. The first marks each source cell with the last
// region that holds it, and the second moves only what a region has won. A source
// offset then carries its cell's number in its high bits.
enum Owner { kOwnerNone, kOwnerClaim, kOwnerCheck };

// A region's record, in 64-bit words.
enum RecordWord {
  kRecordSrc,
  kRecordDst,
  kRecordItems,  // of work; 0 for a region that is skipped
  kRecordStart,  // the items before it in its scan group
  kRecordSlots,
};

// A slot of a record holds the cut of one pair.
enum SlotWord { kSlotFirst, kSlotCount, kSlotSrc, kSlotDst, kSlotWords };

// A side of it that bends has one more slot, from which the copy kernel finds its
// offsets.
enum BendWord { kBendStart, kBendPace, kBendExtent, kBendStride };
struct Bend {
  i8 slot;  // or -1
  i8 fold;
};

// Division by multiplication, exact below 2^31.
struct Divisor {
  i64 value;
  u32 multiplier;
  u32 shift;
};

struct Digit {
  Divisor extent;
  i64 stride;
};

// How work items map to regions.
struct Regions {
  i64 count;
  i64 items;         // in all, unless scanned
  Divisor each;      // items of one region, unless scanned
  i64 record_words;  // 0 where there are no records
  i64 src_offset;
  i64 dst_offset;
  u64 value;       // the source, where TC_FILLS
  u64 gap;         // what fills the gaps
  i32 cell_shift;  // the bits of a source offset below the cell's number
  // 0 where each cell has an owner word. Otherwise there are 2^this pairs of words, a
  // cell's number and its owner, as a hash table.
  i32 hash_bits;
  i32 scanned;
  i32 fills_gaps;
  // Where TC_LISTS, a launch runs the regions [begin, end), and has the buffers of the
  // list's items from `first_item` on.
  u32 begin;
  u32 end;
  u32 item_count;
  u32 first_item;
};

struct GpuLoop {
  Divisor extent;  // of the innermost loop: its chunks
  i64 src_stride;
  i64 dst_stride;
  i64 unit;
  i32 slot;  // or -1
  Bend src;
  Bend dst;
};

struct NestParams {
  Regions regions;
  i64 length;  // of the innermost loop
  i64 height;  // of the loop before it, in copy_tiles
  i64 pad;     // lanes - 1 where chunks move to meet the destination's alignment
  i64 rank;
  GpuLoop loops[kGpuLoops];
};

struct Digits {
  i64 stride;  // of the outermost
  i32 first;   // in the table of digits
  i32 count;
};

struct GpuAxis {
  Divisor count;
  i64 start;
  i64 pace;
  Digits digits;
};

struct GpuSide {
  i32 rank;
  i8 slots[kGpuAxes + 3];  // for each axis, or -1
  Bend bends[kGpuAxes + 3];
  GpuAxis axes[kGpuAxes];
};

struct AxesParams {
  Regions regions;
  GpuSide src;
  GpuSide dst;
  Digit digits[kGpuDigits];
};

// `number` plus the region's offset is the value, or its index in a table.
struct GpuValue {
  i64 number;
  Digits regions;
  i32 table;  // or -1
  i32 type;
};

struct GpuEdge {
  GpuValue origin;
  GpuValue step;
  GpuValue extent;
  GpuValue stride;
  Digits digits;  // their own stride is unused
  i32 boundary;
  i32 anchor;
  i32 bend;         // a slot, or -1
  i32 adds_offset;  // unless the copy kernel does
};

struct GpuPair {
  GpuValue size;
  GpuEdge src;
  GpuEdge dst;
  i64 granule;
  i64 room;
  // A count gives (count * unit + pad) / chunk items, rounded up. None where unit is 0.
  i64 unit;
  i64 pad;
  i64 chunk;
  i32 slot;  // or -1
  i32 number;
};

struct LocateParams {
  i64 regions;
  i64 record_words;
  i64 items;  // of a region, before its pairs multiply them
  i64 src_offset;
  i64 dst_offset;
  i32 first_round;
  i32 first_launch;  // the later ones find in kRecordStart whether a region is dropped
  i32 reports;
  i32 pair_count;
  // The shape that follows the record, for MLX's dynamic kernels. Its last extent
  // becomes 0 for a skipped region, which is what stops them.
  i32 shape_rank;
  i32 shape[kGpuLoops + 1];
  GpuPair pairs[kRoundPairs];
  Digit digits[kGpuDigits];
};

struct ScanParams {
  i64 count;
  i64 span;  // entries of one group
  i64 stride;
  i64 read_at;
  i64 write_at;
  i64 totals_at;
};

// The first thread to raise `count` fills in the rest.
struct FaultRecord {
  u32 count;
  i32 verdict;
  i64 region;
  i64 pair;
  i64 origin;
  i64 size;
  i64 step;
  i64 extent;
  i32 origin_is_unsigned;
  i32 size_is_unsigned;
};
