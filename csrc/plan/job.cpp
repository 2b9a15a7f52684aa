#include "plan/job.h"

#include <cstdio>

namespace tcopy {
namespace {

std::string text_of(Value value) {
  return value.kind == Value::kTable ? text("table ", value.number)
         : value.varies()            ? "counter"
                                     : text(value.number);
}

std::string text_of(const Axis& axis) {
  const char* boundaries[] = {"",        " (clip)",    " (wrap)",     " (last lap)",
                              " (edge)", " (reflect)", " (symmetric)"};
  auto either = [](Value each, i64 all) {
    return text_of(each.varies() ? each : Value{all});
  };
  return !axis.present()
             ? "none"
             : text(text_of(axis.origin), " by ", either(axis.steps, axis.step), " in ",
                    either(axis.extents, axis.extent), boundaries[axis.boundary],
                    axis.fragments.empty() ? "" : " (tiled)", ", stride ",
                    either(axis.strides, axis.stride));
}

std::string text_of(Memory memory) {
  return memory.buffer == kValueBuffer    ? "value"
         : memory.buffer == kListBuffer   ? "list"
         : memory.buffer == kResultBuffer ? "result"
                                          : text("buffer ", memory.buffer);
}

}  // namespace

const bool kIsDebugging = std::atoi(std::getenv("MLX_TCOPY_DEBUG") ?: "0") != 0;

void print_line(const std::string& line) {
  std::fprintf(stderr, "%s\n", line.c_str());
}

void Job::print() const {
  if (!kIsDebugging) {
    return;
  }
  print_line(notes);
  for (int i = 0; i < std::ssize(temporary_bytes); ++i) {
    print_line(text("  buffer ", first_temporary + i, ": ", temporary_bytes[i],
                    " temporary bytes"));
  }
}

void print_step(const Step& step) {
  const Copy& copy = step.copy;
  const char* orders[] = {"", ", sliding", ", last region only"};
  print_line(text("  step: ", step.combine == kAdd ? "add " : "assign ",
                  kTypeNames[copy.src.type], " ", text_of(step.src), " -> ",
                  kTypeNames[copy.dst.type], " ", text_of(step.dst), ", regions ",
                  copy.regions, orders[int(step.order)],
                  copy.reshape ? ", reshaped" : "", step.gaps ? ", gaps filled" : ""));
  for (const Pair& pair : copy.pairs) {
    print_line(text("    size ", text_of(pair.size), ": ", text_of(pair.src), " -> ",
                    text_of(pair.dst)));
  }
}

}  // namespace tcopy
