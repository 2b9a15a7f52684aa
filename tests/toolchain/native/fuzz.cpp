// fuzz COUNT [SEED] [STREAMS]: runs COUNT random copies through the planner and the CPU
// back end, or the GPU kernels where the emulator is built, valid and not, and compares
// every byte with the reference.

#include <atomic>
#include <cstdio>
#include <cstring>
#include <thread>

#include "../emulator/kernel.h"
#include "cases.h"
#include "cpu/batch/footprint.h"
#include "cpu/batch/scanner.h"
#include "cpu/kernels/isa.h"
#include "cpu/run.h"
#include "cpu/system/threads.h"
#include "gpu/script.h"
#include "plan/schedule.h"

namespace tcopy::fuzz {
namespace {

#if defined(TCOPY_EMULATOR)
constexpr bool kEmulates = true;
#else
constexpr bool kEmulates = false;
#endif

using Bytes = std::vector<char>;

List random_values(const Tensor& tensor, std::mt19937_64& random) {
  List values(tensor.elements);
  for (i64& value : values) {
    value = random() % (tensor.operand.type == kBool ? 2 : 7);
  }
  return values;
}

Bytes encoded(const List& values, Type type) {
  Bytes bytes(values.size() * size_of(type));
  for (size_t i = 0; i < values.size(); ++i) {
    encode(values[i], type, &bytes[i * size_of(type)]);
  }
  return bytes;
}

// Whether an element holds a value. A sum that a half type has no room for depends on
// its order, unless it is `rounded_once`.
bool holds(const char* element, i64 value, Type type, bool rounded_once) {
  char wanted[8];
  encode(value, type, wanted);
  return (value > (rounded_once ? 60'000 : 256) &&
          (type == kFloat16 || type == kBfloat16)) ||
         std::memcmp(element, wanted, size_of(type)) == 0;
}

// The buffer offset of each element of an array, in row-major order.
List places_of(const Tensor& tensor) {
  const Operand& array = tensor.operand;
  List places{array.memory.offset_bytes / size_of(array.type)};
  for (int axis = 0; axis < array.shape.size(); ++axis) {
    List finer;
    for (size_t i = 0; i < places.size() * array.shape[axis]; ++i) {
      finer.push_back(places[i / array.shape[axis]] +
                      i64(i % array.shape[axis]) * array.strides[axis]);
    }
    places = std::move(finer);
  }
  return places;
}

void emulate([[maybe_unused]] const std::vector<gpu::Launch>& launches,
             [[maybe_unused]] const std::vector<char*>& buffers) {
#if defined(TCOPY_EMULATOR)
  for (gpu::Launch launch : launches) {
    std::vector<void*> places;
    for (auto& [index, kind, memory, bytes] : launch.arguments) {
      places.push_back(kind == gpu::Argument::kBytes
                           ? bytes.data()
                           : buffers[memory.buffer] + memory.offset_bytes);
    }
    emulator::our_kernel(launch.program.source(gpu::Api::kCuda),
                         launch.program.function())
        .run(places.data(), launch.threads, launch.group);
  }
#endif
}

bool agrees(Case c, std::mt19937_64& random, bool on_gpu) {
  const bool fresh = c.request.read || c.backward;
  Tensor &from = c.backward ? c.dst : c.src, &to = c.backward ? c.src : c.dst;
  const Type type = to.operand.type;
  const List source = random_values(from, random);
  const List target = fresh      ? List(to.elements, c.fill)
                      : c.shared ? source
                                 : random_values(to, random);
  const Expected expected = expect(c, source, target);

  std::vector<Bytes> memory{
      {}, encoded(source, from.operand.type), encoded(target, type)};
  from.operand.memory.buffer = 1;
  to.operand.memory.buffer = c.shared ? 1 : 2;
  std::vector<Operand> tables;
  for (const List& values : c.tables) {
    const Dims shape = to_dims(List(c.request.batch, values.size()));
    tables.push_back(
        {{shape, kInt64}, row_major_strides(shape), {int(memory.size()), 0}});
    memory.push_back(encoded(values, kInt64));
  }
  Operation operation;
  try {
    operation = plan_call(
        c.request, {kSrc, c.request.read ? kStage : kDst},
        {{c.dst.operand, c.src.operand, {{}, type}}, {tables.begin(), tables.end()}});
  } catch (const std::out_of_range&) {
    return expected.first_fault >= 0;
  }
  operation.combine = c.combine;
  if (c.request.read) {
    encode(c.fill, type, reinterpret_cast<char*>(&operation.fill.emplace()));
  }
  operation = c.backward ? transposed(operation) : operation;
  const Copy copy = operation.copy();
  std::vector<Table> values;
  for (const Operand& table : tables) {
    values.push_back(table_of(copy, table.shape, table.strides, kInt64, false));
    values.back().data = memory[table.memory.buffer].data();
  }
  cpu::Footprints survey([&] { return Tables(values); });
  // A GPU takes overlapping regions in any order, and has no float64.
  on_gpu &=
      (c.combine == kAdd || fresh) && type != kFloat64 && from.operand.type != kFloat64;
  Job job = schedule({.operation = operation,
                      .source = &from.operand,
                      .target = fresh ? nullptr : &to.operand,
                      .tables = tables,
                      .buffer_count = int(memory.size()),
                      .may_reuse = c.may_reuse,
                      .survey = on_gpu ? nullptr : &survey},
                     copy);
  const std::vector<gpu::Launch> launches =
      on_gpu ? gpu::script_for(job, gpu::Api::kCuda, false)
             : std::vector<gpu::Launch>();
  const bool keeps = job.start == Start::kKept;

  memory[kResultBuffer].assign(job.new_bytes, 0x5a);
  for (i64 bytes : job.temporary_bytes) {
    memory.emplace_back(bytes, 0x5a);
  }
  std::vector<char*> buffers;
  for (Bytes& bytes : memory) {
    bytes.reserve(on_gpu ? (bytes.size() + 3) / 4 * 4
                         : 0);  // a device's buffers end on a word
    buffers.push_back(bytes.data());
  }
  const char* result = buffers[0] = buffers[keeps ? to.operand.memory.buffer : 0];
  const std::optional<Fault> first = cpu::first_fault(copy, values);

  bool same = (first ? first->region : -1) == expected.first_fault;
  if (on_gpu) {
    emulate(launches, buffers);
  } else {
    const std::optional<Error> met = cpu::Runner(std::move(job)).run(buffers, true);
    same &= (met ? met->message : "") == (first ? describe(copy, *first).message : "");
  }
  const List places = keeps || fresh ? List() : places_of(to);
  for (i64 i = 0; i < (places.empty() ? to.elements : std::ssize(places)); ++i) {
    same &= holds(result + i * size_of(type),
                  expected.values[places.empty() ? i : places[i]], type, c.backward);
  }
  return same &&
         (result == buffers[1] || memory[1] == encoded(source, from.operand.type));
}

int run(i64 count, i64 seed, int streams) {
  const auto tables = cpu::supported_kernels();
  const i64 rounds = 4 * tables.size();
  std::atomic<i64> failures = !simplify_keeps_offsets();
  for (i64 round = 0; round < rounds; ++round) {
    cpu::use_kernels(tables[round / 4]->name);
    cpu::thresholds = round % 4 == 0 ? cpu::Thresholds() : cpu::kTinyThresholds;
    least_bytes_to_plan = round % 4 == 0 ? kLeastBytesToPlan : 0;
    cpu::set_thread_count(std::array{1, 2, 3, 7}[(round + round / 4) % 4]);
    if (round % 4 == 0 && !halves_convert()) {
      std::printf("%s: half conversions differ\n", cpu::kernels().name);
      ++failures;
    }
    std::atomic<i64> next = count * round / rounds;
    auto work = [&] {
      for (i64 i; (i = next++) < count * (round + 1) / rounds;) {
        std::mt19937_64 random(seed + i);
        if (!agrees(draw(random), random, kEmulates && i % 8 == 0) && failures++ < 20) {
          std::printf("%s, round %d: seed %lld differs\n", cpu::kernels().name,
                      int(round), (long long)(seed + i));
        }
      }
    };
    std::vector<std::thread> threads;
    for (int stream = 0; stream < streams; ++stream) {
      threads.emplace_back(work);
    }
    std::ranges::for_each(threads, &std::thread::join);
  }
  std::printf("%lld copies, %lld failures, with", (long long)count,
              (long long)failures);
  for (const cpu::Kernels* table : tables) {
    std::printf(" %s", table->name);
  }
  std::printf("\n");
  return failures > 0;
}

}  // namespace
}  // namespace tcopy::fuzz

int main(int argc, char** argv) {
  auto argument = [&](int i, long long otherwise) {
    return i < argc ? std::atoll(argv[i]) : otherwise;
  };
  return tcopy::fuzz::run(argument(1, 10'000), argument(2, 0), argument(3, 2));
}
