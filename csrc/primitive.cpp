// Building the primitive, and resolving it for the shapes of its inputs.

#include "primitive.h"

#include <mlx/ops.h>

#include "cpu/scanner.h"
#include "plan/message.h"

namespace tcopy {
namespace {

static_assert(int(mx::Dtype::Val::bool_) == kBool &&
              int(mx::Dtype::Val::int8) == kInt8 &&
              int(mx::Dtype::Val::float16) == kFloat16 &&
              int(mx::Dtype::Val::float64) == kFloat64 &&
              int(mx::Dtype::Val::bfloat16) == kBfloat16 &&
              int(mx::Dtype::Val::complex64) == kComplex64);

// Raises the first fault among the tables that the host can read without waiting.
void check_readable_tables(const Request& request, const Copy& copy,
                           std::span<const mx::array> arrays) {
  mx::SmallVector<Table, 4> tables(arrays.size(), Table());
  size_t readable = 0;
  for (size_t t = 0; t < arrays.size(); ++t) {
    const mx::array& array = arrays[t];
    if (array.size() > 0 && array.is_available() && is_in_host_memory(array)) {
      tables[t] = {array.data<char>(), type_of(array.dtype()),
                   request.tables[t].per_region ? array.strides().front() : 0,
                   request.tables[t].columns >= 0 ? array.strides().back() : 0};
      ++readable;
    }
  }
  if (readable == 0) {
    return;
  }
  std::optional<Copy> known;
  if (readable < arrays.size()) {
    auto unknown = [&](Value v) {
      return v.kind == Value::kTable && !tables[v.number].data;
    };
    for (Pair& pair : known.emplace(copy).pairs) {
      pair.size = unknown(pair.size) ? Value{0} : pair.size;
      pair.src = unknown(pair.src.origin) ? Axis{} : pair.src;
      pair.dst = unknown(pair.dst.origin) ? Axis{} : pair.dst;
    }
  }
  if (auto fault =
          cpu::first_fault(known ? *known : copy, {tables.data(), tables.size()})) {
    raise(describe(copy, *fault));
  }
}

}  // namespace

Type type_of(mx::Dtype dtype) {
  return Type(dtype.val());
}

Shaped shaped(const char* function, const mx::array& array) {
  if (array.ndim() > kMaxRank) {
    refuse(function, "An array has ", i64(array.ndim()), " axes, but the limit is ",
           kMaxRank, ".");
  }
  return {to_dims(array.shape()), type_of(array.dtype())};
}

mx::array zeros_shaped_like(const mx::array& array, mx::Dtype dtype,
                            mx::Stream stream) {
  return mx::broadcast_arrays({mx::array(0, dtype), array}, stream)[0];
}

mx::array apply(Recipe recipe, Operands operands, mx::Stream stream,
                bool checks_tables) {
  // An array that stands for two frames is one input, or its buffer could not be
  // reused.
  std::vector<mx::array> inputs;
  inputs.reserve(2 + operands.tables.size());
  CopyRegions::Slots slots{-1, -1, -1};
  for (int frame = 0; frame < kFrameCount; ++frame) {
    if (auto& array = operands.frames[frame]) {
      slots[frame] =
          std::ranges::find(inputs, array->id(), &mx::array::id) - inputs.begin();
      if (slots[frame] == std::ssize(inputs)) {
        inputs.push_back(std::move(*array));
      }
    }
  }
  std::ranges::move(operands.tables, std::back_inserter(inputs));

  const Request& request = *recipe.request;
  const mx::Dtype dtype = recipe.dtype;
  auto primitive =
      std::make_shared<CopyRegions>(stream, std::move(recipe), slots, inputs);
  const Resolution& prepared = primitive->prepared();
  if (checks_tables && !request.tables.empty() &&
      (!request.clip || request.src.view.moves_bits())) {
    check_readable_tables(request, prepared.copy,
                          std::span(inputs).last(request.tables.size()));
  }
  return mx::array(prepared.shape, dtype, std::move(primitive), std::move(inputs));
}

CopyRegions::CopyRegions(mx::Stream stream, Recipe recipe, Slots slots,
                         const std::vector<mx::array>& inputs)
    : UnaryPrimitive(stream),
      recipe_(std::move(recipe)),
      slots_(slots),
      mailbox_(Mailbox::of_this_thread()),
      prepared_(resolve_for(inputs)) {
  for (const mx::array& input : inputs) {
    for (i32 size : input.shape()) {
      input_shapes_.push_back(size);
    }
  }
}

Resolution CopyRegions::resolve_for(const std::vector<mx::array>& inputs) const {
  const Request& request = *recipe_.request;
  const char* function = request.function;
  auto frame = [&](Frame f) {
    return slots_[f] < 0 ? Shaped() : shaped(function, inputs[slots_[f]]);
  };
  mx::SmallVector<Shaped, 4> tables;
  for (size_t t = first_table(inputs); t < inputs.size(); ++t) {
    tables.push_back(shaped(function, inputs[t]));
  }
  auto [copy, levels, shape] =
      prepare(request, recipe_.route,
              {frame(kDst), frame(kSrc), frame(kStage), {tables.data(), tables.size()}},
              type_of(recipe_.dtype));
  return {
      std::move(copy), {levels.begin(), levels.end()}, {shape.begin(), shape.end()}};
}

const Resolution& CopyRegions::prepared_for(const std::vector<mx::array>& inputs,
                                            std::optional<Resolution>& storage) const {
  const i32* known = input_shapes_.data();
  for (const mx::array& input : inputs) {
    for (i32 size : input.shape()) {
      if (size != *known++) {
        return storage.emplace(resolve_for(inputs));
      }
    }
  }
  return prepared_;
}

std::vector<mx::Shape> CopyRegions::output_shapes(
    const std::vector<mx::array>& inputs) {
  std::optional<Resolution> storage;
  return {prepared_for(inputs, storage).shape};
}

bool CopyRegions::is_equivalent(const mx::Primitive& other) const {
  const auto& that = static_cast<const CopyRegions&>(other);
  Recipe theirs = that.recipe_;
  theirs.request = recipe_.request;
  return !recipe_.inplace && theirs == recipe_ &&
         *that.recipe_.request == *recipe_.request && that.slots_ == slots_;
}

}  // namespace tcopy
