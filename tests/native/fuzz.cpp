// fuzz COUNT [SEED] [STREAMS]: runs COUNT random copies through the planner and the CPU
// back end, valid and not, and compares every byte with the reference.

#include <atomic>
#include <cstdio>
#include <cstring>
#include <thread>

#include "cases.h"
#include "cpu/kernels.h"
#include "cpu/run.h"
#include "cpu/threads.h"
#include "plan/prepare.h"

namespace tcopy::fuzz {
namespace {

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

// Whether an element holds a value. A sum that a type has no room for is not compared.
bool holds(const char* element, i64 value, Type type) {
  char wanted[8];
  encode(value, type, wanted);
  return (value > 256 && (type == kFloat16 || type == kBfloat16)) ||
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

bool agrees(Case c, std::mt19937_64& random) {
  const bool fresh = c.request.read || c.backward;
  Tensor &from = c.backward ? c.dst : c.src, &to = c.backward ? c.src : c.dst;
  const Type type = to.operand.type;
  const List source = random_values(from, random);
  const List target = fresh      ? List(to.elements)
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
  const std::vector<Shaped> table_shapes(tables.begin(), tables.end());
  const Route route =
      c.backward ? Route{kDst, kSrc} : Route{kSrc, c.request.read ? kStage : kDst};
  Prepared prepared;
  try {
    prepared = prepare(c.request, route,
                       {c.dst.operand, c.src.operand, {}, table_shapes}, type);
  } catch (const std::out_of_range&) {
    return expected.faulty;
  }
  const Op op = c.backward && c.op == Op::kAssign ? Op::kAddLast : c.op;
  const Job job = schedule({c.request,
                            prepared.copy,
                            prepared.levels,
                            op,
                            true,
                            from.operand,
                            fresh ? nullptr : &to.operand,
                            tables,
                            {prepared.shape, type},
                            int(memory.size()),
                            c.may_reuse,
                            false,
                            false});

  memory[kResultBuffer].assign(job.new_bytes, 0x5a);
  for (i64 bytes : job.temporary_bytes) {
    memory.emplace_back(bytes, 0x5a);
  }
  std::vector<char*> buffers;
  for (Bytes& bytes : memory) {
    buffers.push_back(bytes.data());
  }
  const char* result = buffers[0] =
      buffers[job.reuses_target ? to.operand.memory.buffer : 0];
  bool same = cpu::run(job, buffers, true).has_value() == expected.faulty;
  const List places = job.reuses_target || fresh ? List() : places_of(to);
  for (i64 i = 0; i < (places.empty() ? to.elements : std::ssize(places)); ++i) {
    same &= holds(result + i * size_of(type),
                  expected.values[places.empty() ? i : places[i]], type);
  }
  return same &&
         (result == buffers[1] || memory[1] == encoded(source, from.operand.type));
}

int run(i64 count, i64 seed, int streams) {
  const auto tables = cpu::supported_kernels();
  const i64 rounds = 4 * tables.size();
  std::atomic<i64> failures = 0;
  for (i64 round = 0; round < rounds; ++round) {
    cpu::use_kernels(tables[round / 4]->name);
    cpu::thresholds() = round % 4 == 0 ? cpu::Thresholds() : cpu::kTinyThresholds;
    cpu::set_thread_count(round % 4 == 3 ? 7 : round % 4 + (round % 4 == 0));
    if (round % 4 == 0 && !halves_convert()) {
      std::printf("%s: half conversions differ\n", cpu::kernels().name);
      ++failures;
    }
    std::atomic<i64> next = count * round / rounds;
    auto work = [&] {
      for (i64 i; (i = next++) < count * (round + 1) / rounds;) {
        std::mt19937_64 random(seed + i);
        if (!agrees(draw(random), random) && failures++ < 20) {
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
