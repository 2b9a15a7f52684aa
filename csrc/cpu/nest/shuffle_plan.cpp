#include "cpu/nest/shuffle_plan.h"

#include <cstring>
#include <numeric>

namespace tcopy::cpu {
namespace {

constexpr i64 kShortExtent = 16;
constexpr i64 kMaxGroupBytes = 1024;

struct Byte {
  i64 dst;
  i64 src;
};

void repeat(std::vector<Byte>& bytes, i64 count, i64 src_stride, i64 dst_stride) {
  size_t size = bytes.size();
  bytes.resize(size * count);
  for (size_t i = size; i < bytes.size(); ++i) {
    bytes[i] = {bytes[i - size].dst + dst_stride, bytes[i - size].src + src_stride};
  }
}

// Returns the most inputs that an output takes, or 0 where the group cannot be covered.
int cover(std::vector<Byte>& bytes, i64 width, bool masks,
          std::vector<ShuffleOutput>& outputs) {
  if (!std::ranges::is_sorted(bytes, {}, &Byte::dst)) {
    std::ranges::sort(bytes, {}, &Byte::dst);
  }
  auto [least, most] = std::ranges::minmax(bytes, {}, &Byte::src);
  i64 last_window = most.src + 1 - width;
  if (last_window < least.src) {
    return 0;
  }
  int most_inputs = 0;
  outputs.clear();
  for (auto first = bytes.begin(); first != bytes.end();) {
    i64 start = first->dst;
    auto end = std::find_if(first, bytes.end(),
                            [&](Byte b) { return b.dst >= start + width; });
    if (!masks && end - first != width) {
      return 0;
    }
    ShuffleOutput& output = outputs.emplace_back();
    output.dst_offset = start;
    std::memset(output.picks, 0x80, sizeof(output.picks));
    std::ranges::fill(output.src_offsets, least.src);
    int inputs = 0;
    for (i64 covered = least.src, left = end - first; left > 0; ++inputs) {
      if (inputs == kMaxShuffleInputs) {
        return 0;
      }
      i64 window = last_window;
      for (Byte b : std::span(first, end)) {
        window = b.src >= covered ? std::min(window, b.src) : window;
      }
      for (Byte b : std::span(first, end)) {
        if (b.src >= covered && b.src < window + width) {
          output.picks[inputs][b.dst - start] = b.src - window;
          output.mask |= u64(1) << (b.dst - start);
          --left;
        }
      }
      output.src_offsets[inputs] = window;
      covered = window + width;
    }
    most_inputs = std::max(most_inputs, inputs);
    first = end;
  }
  return most_inputs;
}

}  // namespace

std::optional<ShufflePlan> plan_shuffle(const Loops& loops, i64 run_bytes,
                                        const Kernels& kernels) {
  auto is_short = [](const Loop& loop) {
    return loop.fixed() && loop.extent < kShortExtent;
  };
  int along = loops.size() - 1;
  while (along >= 0 && is_short(loops[along])) {
    --along;
  }
  if (along < 0 || kernels.shuffle_bytes == 0 || loops[along].src_stride == 0) {
    return std::nullopt;
  }
  ShufflePlan plan{nullptr, loops[along], {}, 0, {}};
  std::vector<Byte> step{{0, 0}};
  repeat(step, run_bytes, 1, 1);
  for (int i = loops.size() - 1; i >= 0; --i) {
    const Loop& loop = loops[i];
    bool interleaved = is_short(loop) && loop.src_stride != 0 &&
                       std::abs(loop.src_stride) < std::abs(plan.along.src_stride);
    bool fits = std::ssize(step) * loop.extent <= 64;
    if (i > along && !fits) {
      return std::nullopt;
    }
    if (i > along || (i < along && interleaved && fits)) {
      repeat(step, loop.extent, loop.src_stride, loop.dst_stride);
    } else if (i != along) {
      plan.rest.push_back(loop);
    }
  }
  std::reverse(plan.rest.begin(), plan.rest.end());

  for (i64 width = kernels.shuffle_bytes; width >= 16; width /= 4) {
    // The shortest group that fills whole vectors and spans one in the source.
    i64 period = width / std::gcd(width, plan.along.dst_stride);
    plan.group = period * ceil_div(width, period * std::abs(plan.along.src_stride));
    for (int attempt = 0; attempt < 2; ++attempt, plan.group += period) {
      if (plan.group > plan.along.extent ||
          plan.group * std::ssize(step) > kMaxGroupBytes) {
        break;
      }
      std::vector<Byte> bytes = step;
      repeat(bytes, plan.group, plan.along.src_stride, plan.along.dst_stride);
      i64 inputs = cover(bytes, width, kernels.masks_stores, plan.outputs);
      i64 runs = std::ssize(bytes) / run_bytes;
      if (inputs > 0 && (inputs + 1) * std::ssize(plan.outputs) <= runs) {
        plan.kernel = kernels.shuffle[width > 16][inputs];
        return plan;
      }
    }
  }
  return std::nullopt;
}

}  // namespace tcopy::cpu
