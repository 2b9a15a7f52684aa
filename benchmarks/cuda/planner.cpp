// The library's planner behind one C function, for script.py.

#include <sstream>

#include "gpu/launch.h"
#include "plan/plan.h"

namespace {

using namespace tcopy;

// Reads what script.py's `describe` writes.
class Reader {
 public:
  explicit Reader(const i64* words) : next_(words) {}

  i64 number() { return *next_++; }

  std::optional<std::vector<i64>> list() {
    const i64 count = number();
    next_ += std::max<i64>(count, 0);
    return count < 0 ? std::nullopt : std::optional(std::vector(next_ - count, next_));
  }

  Operand operand() {
    const int buffer = number();
    const Type type = Type(number());
    return {{to_dims(*list()), type}, to_dims(*list()), {buffer, 0}};
  }

  std::optional<Value> value() {
    const i64 kind = number(), content = number();
    return kind < 0 ? std::nullopt
                    : std::optional(Value{content, 0, Value::Kind(kind)});
  }

  SideRequest side() {
    SideRequest side{{View::Kind(number()), list(), list(), 0, std::nullopt, *list()},
                     {}};
    for (i64 rank = number(); rank > 0; --rank) {
      side.axes.push_back({value(), value(), number(), number() != 0});
    }
    return side;
  }

 private:
  const i64* next_;
};

template <typename Range>
void write_list(std::ostream& out, const Range& values) {
  out << '[';
  for (auto value : values) {
    out << i64(value) << ',';
  }
  out << "],";
}

}  // namespace

// Returns a Python literal: the result's shape, the temporaries' sizes, and the
// launches.
extern "C" [[gnu::visibility("default")]] const char* plan(const i64* words) {
  Reader in(words);
  Request request{.function = "benchmark",
                  .dst = in.side(),
                  .src = in.side(),
                  .tables = {},
                  .guard = {}};
  for (bool* flag : {&request.read, &request.batch, &request.stack, &request.clip}) {
    *flag = in.number();
  }
  const Op op = Op(in.number());
  const Operand dst = in.operand(), src = in.operand();
  std::vector<Operand> tables;
  for (i64 count = in.number(); count > 0; --count) {
    tables.push_back(in.operand());
    request.tables.push_back({true, -1});
  }
  const int buffers = 3 + tables.size();
  const Plan made = make_plan(
      std::make_shared<Request>(request), {kSrc, request.read ? kStage : kDst},
      {{dst, src, {{}, dst.type}}, {tables.begin(), tables.end()}});
  const Job job = schedule({.plan = made,
                            .op = op,
                            .source = src,
                            .target = request.read ? nullptr : &dst,
                            .tables = tables,
                            .buffer_count = buffers,
                            .may_reuse = true});
  const gpu::Script script =
      gpu::script_for(job, buffers + job.temporary_bytes.size(), gpu::Api::kCuda);

  std::ostringstream out;
  write_list(out, made.result().shape);
  write_list(out, job.temporary_bytes);
  write_list(out, script.temporary_bytes);
  for (const gpu::Launch& launch : script.launches) {
    out << "(r'''" << launch.program.source(gpu::Api::kCuda) << "''','"
        << launch.program.function() << "'," << launch.threads[0] / launch.group[0]
        << ',' << launch.group[0] << ",[";
    for (const gpu::Argument& argument : launch.arguments) {
      if (argument.kind == gpu::Argument::kBytes) {
        write_list(out, std::vector<std::uint8_t>(argument.bytes.begin(),
                                                  argument.bytes.end()));
      } else {
        out << '(' << argument.memory.buffer << ',' << argument.memory.offset_bytes
            << "),";
      }
    }
    out << "]),";
  }
  static std::string text;
  return (text = out.str()).c_str();
}
