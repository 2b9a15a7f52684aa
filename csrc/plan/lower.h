// From a placed region to loop nests.
#pragma once

#include <functional>
#include <optional>

#include "plan/nest.h"
#include "plan/place.h"

namespace tcopy {

// Gets each nest, not yet simplified, and returns false to stop.
using NestSink = std::function<bool(const Nest&)>;

// Takes a Placer's copy and box.
// Law: the nests hold each element of the box exactly once. A reshape can be cut
// anywhere, so it is lowered for the elements of row-major rank [begin, end) alone.
void lower(const Copy& copy, const Box& box, const NestSink& sink, i64 begin = 0,
           i64 end = kMaxInt);

// The one simplified nest that every region runs, or nothing where a tiling or a
// reshape needs several. Region r adds offset_of(start) for each `moving` pair to its
// offsets. Loops of `resized` pairs are variable, numbered by pair. `fixed` holds the
// other pairs. On a pair that bends, it holds for the regions that do not.
struct Motion {
  Inline<int, kMaxPairs> moving;
  Inline<int, kMaxPairs> resized;

  bool moves(int pair) const { return std::ranges::count(moving, pair); }
  // Lets a pair's start and count differ from one region to the next.
  void resize(int pair);
};
std::optional<Nest> shared_nest(const Copy& copy, const Box& fixed,
                                const Motion& motion);
// The same before it is simplified, with a loop for each resized pair longer than 1.
std::optional<Nest> shared_loops(const Copy& copy, const Box& fixed,
                                 const Motion& motion);

// The shared nest, if a GPU kernel can make it serve the regions that bend too.
inline std::optional<Nest> kernel_nest(const Copy& copy, const Box& fixed,
                                       const Motion& motion) {
  return copy.reshape && bends(copy) ? std::nullopt : shared_nest(copy, fixed, motion);
}

// That of a copy's first region, if it keeps anything.
std::optional<Nest> lone_nest(const Copy& copy, Tables tables);

// The pairs that vary, and those of them that bend or whose count varies.
Motion motion_of(const Copy& copy);

}  // namespace tcopy
