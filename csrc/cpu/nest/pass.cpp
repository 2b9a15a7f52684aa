#include "cpu/nest/pass.h"

#include <bit>

#include "cpu/nest/shuffle_plan.h"

namespace tcopy::cpu {
namespace {

Loop take(Loops& loops, int i) {
  Loop loop = loops[i];
  loops.erase(i);
  return loop;
}

}  // namespace

Pass::Pass(Loops loops, ElementOp op, bool streams, bool shuffles) {
  const Kernels& kernels = cpu::kernels();
  const auto [from, to, combine] = op;
  const bool moves = from == to && combine == kAssign;
  const Loops original = loops;
  if (!loops.empty() && loops.back().src_stride == 1 && loops.back().dst_stride == 1) {
    run_ = take(loops, loops.size() - 1);
  }
  for (Loop& loop : loops) {
    loop.src_stride *= size_of(from);
    loop.dst_stride *= size_of(to);
  }
  inner_loops_.run = moves ? size_of(to) : 1;
  inner_loops_.src_size = size_of(from);
  inner_loops_.dst_size = size_of(to);
  inner_loops_.convert = kernels.conversions[from][to];
  kernel_ = from != to ? kernels.convert
            : !moves   ? kernels.add[to]
            : streams  ? kernels.stream
                       : kernels.move;

  i64 run_bytes = inner_loops_.run * run_.extent;
  if (moves && !streams && run_.fixed() && run_bytes <= 16 && !loops.empty()) {
    choose_move(loops, kernels);
    auto plan = shuffles && kernel_ == kernels.move
                    ? plan_shuffle(loops, run_bytes, kernels)
                    : std::nullopt;
    if (plan) {
      short_ = std::make_unique<Pass>(original, op, false, false);
      kernel_ = plan->kernel;
      outputs_ = std::move(plan->outputs);
      inner_loops_.run = plan->group;
      inner_loops_.outputs = outputs_.data();
      inner_loops_.output_count = outputs_.size();
      run_ = kOnce;
      inner_ = plan->along;
      loops = plan->rest;
      // Its patterns are loaded once for each run of the kernel's two loops.
      std::ranges::sort(loops, {}, &Loop::extent);
    }
  }
  for (Loop* loop : {&inner_, &outer_}) {
    if (*loop == kOnce && !loops.empty()) {
      *loop = take(loops, loops.size() - 1);
    }
  }
  // Few turns of the inner loop would leave the time in the loop itself.
  if (kernel_ == kernels.move && run_bytes < 16 && inner_.extent < 8 &&
      outer_.extent > inner_.extent) {
    std::swap(inner_, outer_);
  }
  inner_loops_.inner = {0, inner_.src_stride, inner_.dst_stride};
  inner_loops_.outer = {0, outer_.src_stride, outer_.dst_stride};
  rest_.assign(loops.begin(), loops.end());
}

const char* Pass::kernel_name() const {
  const Kernels& k = kernels();
  return kernel_ == k.move        ? "move"
         : kernel_ == k.stream    ? "stream"
         : kernel_ == k.splat     ? "splat"
         : kernel_ == k.transpose ? "transpose"
         : kernel_ == k.convert   ? "convert"
         : short_                 ? "shuffle"
                                  : "add";
}

// Picks a splat or a transpose where the loops around a short run allow one.
void Pass::choose_move(Loops& loops, const Kernels& kernels) {
  i64 run_bytes = inner_loops_.run * run_.extent;
  auto fills_lane = [&](const Loop& loop, i64 stride) {
    return std::abs(stride) == run_bytes && loop.extent * run_bytes >= 16;
  };
  const Loop& inner = loops.back();
  if (!std::has_single_bit(u64(run_bytes)) || !fills_lane(inner, inner.dst_stride)) {
    return;
  }
  if (inner.src_stride == 0 && inner.dst_stride > 0) {
    kernel_ = kernels.splat;
    return;
  }
  for (int i = loops.size() - 2; i >= 0 && run_bytes < 16; --i) {
    if (fills_lane(loops[i], loops[i].src_stride)) {
      kernel_ = kernels.transpose;
      outer_ = take(loops, i);
      return;
    }
  }
}

void Pass::run_nested(const Loop2d& inner_loops, const Bases& bases,
                      const i64* counts) const {
  constexpr i64 kBatch = 64;
  i64 src_offsets[kBatch], dst_offsets[kBatch], extents[64], left[64];
  Bases batch = bases;
  batch.src_offsets = src_offsets;
  batch.dst_offsets = dst_offsets;
  batch.count = 0;
  const int depth = rest_.size();
  for (int d = 0; d < depth; ++d) {
    left[d] = extents[d] = rest_[d].extent_for(counts);
  }
  for (i64 base = 0; base < bases.count; ++base) {
    i64 src = bases.src_offsets[base], dst = bases.dst_offsets[base];
    for (int d = 0; d >= 0;) {
      src_offsets[batch.count] = src;
      dst_offsets[batch.count] = dst;
      if (++batch.count == kBatch) {
        kernel_(inner_loops, batch);
        batch.count = 0;
      }
      for (d = depth - 1; d >= 0 && --left[d] == 0; --d) {
        left[d] = extents[d];
        src -= (extents[d] - 1) * rest_[d].src_stride;
        dst -= (extents[d] - 1) * rest_[d].dst_stride;
      }
      if (d >= 0) {
        src += rest_[d].src_stride;
        dst += rest_[d].dst_stride;
      }
    }
  }
  kernel_(inner_loops, batch);
}

}  // namespace tcopy::cpu
