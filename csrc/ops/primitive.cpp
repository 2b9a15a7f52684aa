// The primitive is linear in its arrays, so each of MLX's transformations is the
// primitive again: jvp runs it on tangents, vjp transposes it, and vmap adds a level.

#include "ops/primitive.h"

#include <mlx/ops.h>
#include <mlx/primitives.h>

#include <numeric>

#include "backends/evaluate.h"
#include "ops/graph.h"
#include "ops/item_slices.h"
#include "ops/unpack.h"

namespace tcopy {
namespace {

using Arrays = std::vector<mx::array>;
using Slots = std::array<int, kRoleCount>;  // the input for each role, or -1

mx::Shape result_shape(const Operation& operation) {
  const Dims shape = operation.plan->result().shape;
  return {shape.begin(), shape.end()};
}

// Sums over the vmap levels along which `primal` was shared.
mx::array sum_shared_levels(const mx::array& gradient, const mx::array& primal,
                            mx::Stream stream) {
  std::vector<int> axes;
  for (size_t d = 0; d < primal.ndim(); ++d) {
    if (primal.shape(d) != gradient.shape(d)) {
      axes.push_back(d);
    }
  }
  return axes.empty() ? gradient : mx::sum(gradient, axes, true, stream);
}

// `shapes` has the list's vmap levels already, where there are any.
void set_items(const char* function, const Arrays& items, Shapes& shapes) {
  Shaped& packed = shapes.arrays[kSrc];
  const int levels = std::max(packed.shape.size() - 1, 0), rank = items[0].ndim();
  check_rank(function, items[0], -1);
  packed = {to_dims(std::vector<i64>(levels, 1)), type_of(items[0].dtype())};
  shapes.items = {std::ssize(items), rank - levels};
  shapes.items.extents.reserve(items.size() * (rank - levels));
  i64 total = 0;
  for (const mx::array& item : items) {
    const mx::Shape& shape = item.shape();
    for (int d = 0; d < levels; ++d) {
      packed.shape[d] = shape[d] == 1 ? packed.shape[d] : shape[d];
    }
    const std::span own(shape.data() + levels, shape.size() - levels);
    shapes.items.extents.insert(shapes.items.extents.end(), own.begin(), own.end());
    total = capped_sum(total, capped_product(own));
  }
  packed.shape.push_back(total);
}

class CopyRegions : public mx::UnaryPrimitive {
 public:
  CopyRegions(mx::Stream stream, Operation operation, Slots slots, int item_count)
      : UnaryPrimitive(stream),
        operation_(std::move(operation)),
        slots_(slots),
        first_item_(std::ranges::max(slots) + 1),
        item_count_(item_count),
        source_(operation_.constant ? -1 : slots[plan().route.from]),
        target_(operation_.fill ? -1 : slots[plan().route.to]),
        fill_(operation_.fills_from_array ? slots[kFill] : -1),
        writes_once_(operation_.inplace && !is_tracing()) {}

  void eval_cpu(const Arrays& inputs, mx::array& out) override {
    run(inputs, out, cpu_backend());
  }
  void eval_gpu(const Arrays& inputs, mx::array& out) override {
    run(inputs, out, gpu_backend());
  }

  // compile runs the primitives of a lazy array that it captures on every call. So an
  // in-place one that was made outside it keeps the buffers that it has written.
  void run(const Arrays& inputs, mx::array& out, const Backend& backend) {
    std::erase_if(written_, [](const auto& data) { return data.expired(); });
    for (const auto& data : written_) {
      if (data.lock() == inputs[target_].data_shared_ptr()) {
        return out.copy_shared_buffer(inputs[target_]);
      }
    }
    evaluate(operation_for(inputs), {inputs, source_, target_, fill_, item_count_}, out,
             stream(), backend);
    if (writes_once_) {
      written_.push_back(out.data_shared_ptr());
    }
  }

  Arrays jvp(const Arrays& primals, const Arrays& tangents,
             const std::vector<int>& argnums) override {
    check_derivative();
    Operation operation = operation_for(primals);
    operation.constant = operation.fill = 0;
    operation.fills_from_array = false;
    ByRole given;
    std::vector<std::optional<mx::array>> of_items(item_count_);
    for (size_t i = 0; i < argnums.size(); ++i) {
      const mx::array tangent =
          mx::astype(tangents[i], primals[argnums[i]].dtype(), stream());
      if (argnums[i] == source_) {
        given[plan().route.from] = tangent;
        operation.constant.reset();
      }
      if (argnums[i] == target_) {
        given[plan().route.to] = tangent;
        operation.fill.reset();
      }
      if (argnums[i] == fill_) {
        given[kFill] = tangent;
        operation.fills_from_array = true;
      }
      if (is_read_item(argnums[i])) {
        of_items[argnums[i] - first_item_] = tangent;
        operation.constant.reset();
      }
    }
    Arrays items;
    for (int i = 0; i < item_count_ && source_ < 0 && !operation.constant; ++i) {
      items.push_back(of_items[i] ? *of_items[i]
                                  : mx::zeros_like(primals[first_item_ + i], stream()));
    }
    return {derive(std::move(operation), primals, given, std::move(items))};
  }

  Arrays vjp(const Arrays& primals, const Arrays& cotangents,
             const std::vector<int>& argnums, const Arrays& outputs) override {
    check_derivative();
    const Role from = plan().route.from, to = plan().route.to;
    const mx::array cotangent = mx::astype(cotangents[0], outputs[0].dtype(), stream());
    Arrays gradients, of_items;
    for (int arg : argnums) {
      std::optional<mx::array> gradient;
      ByRole given;
      given[to] = cotangent;
      if (is_read_item(arg)) {
        if (of_items.empty()) {
          of_items = item_gradients(primals, given);
        }
        gradient = of_items[arg - first_item_];
      }
      if (arg == target_) {
        // What was overwritten has no effect: write zeros over the same regions.
        Operation erase = operation_for(primals);
        erase.constant = 0;
        gradient = erase.combine == kAssign ? derive(erase, primals, given) : given[to];
      }
      if (arg == source_) {
        Operation back = transposed(operation_for(primals));
        // It adds to the target's gradient where the two are one array. A stage can
        // only be written afresh.
        if (gradient && from != kStage) {
          given[from] = std::exchange(gradient, std::nullopt);
          back.fill.reset();
        }
        const mx::array part = derive(std::move(back), primals, given);
        gradient = gradient ? mx::add(*gradient, part, stream()) : part;
      }
      if (arg == fill_) {
        const mx::array part = fill_gradient(primals, cotangent);
        gradient = gradient ? mx::add(*gradient, part, stream()) : part;
      }
      gradients.push_back(gradient
                              ? sum_shared_levels(*gradient, primals[arg], stream())
                              : mx::zeros_like(primals[arg], stream()));
    }
    return gradients;
  }

  std::pair<Arrays, std::vector<int>> vmap(const Arrays& inputs,
                                           const std::vector<int>& axes) override {
    refuse_inplace();
    Request request = plan().request;
    ++request.levels;
    Operands operands = operands_of(mapped_first(inputs, axes, stream()));
    Shapes shapes = plan().shapes;
    for (Shaped& array : shapes.arrays) {
      array.shape.push_back(1);
      std::rotate(array.shape.begin(), array.shape.end() - 1, array.shape.end());
    }
    Operation mapped = replanned(operation_, request, plan().route,
                                 shapes_of(request.function, operands, shapes));
    return {{apply(std::move(mapped), std::move(operands), stream())}, {0}};
  }

  const char* name() const override {
    return operation_.inplace ? kInplaceName : "CopyRegions";
  }

  bool is_equivalent(const mx::Primitive& other) const override {
    const auto& that = static_cast<const CopyRegions&>(other);
    Operation theirs = that.operation_;
    theirs.plan = operation_.plan;
    return !operation_.inplace && theirs == operation_ && that.slots_ == slots_ &&
           that.plan().request == plan().request && that.plan().route == plan().route &&
           that.plan().shapes == plan().shapes;
  }

  std::vector<mx::Shape> output_shapes(const Arrays& inputs) override {
    return {result_shape(operation_for(inputs))};
  }

 private:
  const Plan& plan() const { return *operation_.plan; }

  bool is_read_item(int input) const {
    return input >= first_item_ && input < first_item_ + item_count_ && source_ < 0 &&
           !operation_.constant;
  }

  Operands operands_of(const Arrays& inputs) const {
    Operands operands{{}, {inputs.end() - plan().shapes.tables.size(), inputs.end()}};
    operands.items.assign(inputs.begin() + first_item_,
                          inputs.begin() + first_item_ + item_count_);
    for (int role = 0; role < kRoleCount; ++role) {
      operands.arrays[role] =
          slots_[role] < 0 ? std::nullopt : std::optional(inputs[slots_[role]]);
    }
    return operands;
  }

  // Shapes differ under a shapeless compile, and where a gradient has more levels.
  Operation operation_for(const Arrays& inputs) const {
    const Shapes& shapes = plan().shapes;
    auto has_shape = [](const mx::array& array, const Shaped& known) {
      return std::ranges::equal(array.shape(), known.shape);
    };
    bool same = std::ranges::equal(std::span(inputs).last(shapes.tables.size()),
                                   shapes.tables, has_shape);
    for (int role = 0; role < kRoleCount; ++role) {
      same &= slots_[role] < 0 || has_shape(inputs[slots_[role]], shapes.arrays[role]);
    }
    for (int i = 0; i < item_count_ && same; ++i) {
      const mx::Shape& shape = inputs[first_item_ + i].shape();
      const std::span own(shape.data(), shape.size());
      same = std::ranges::equal(own.last(shapes.items.rank), shapes.items.shape(i));
      for (int d = 0; d < plan().levels.size(); ++d) {
        same &= own[d] == 1 || own[d] == plan().levels[d];
      }
    }
    if (same) {
      return operation_;
    }
    Operation operation =
        replanned(operation_, plan().request, plan().route,
                  shapes_of(plan().copy.function, operands_of(inputs), shapes));
    operation.checked = false;
    return operation;
  }

  // An operation on the given arrays and the tables. It keeps no other primal alive.
  mx::array derive(Operation operation, const Arrays& primals, const ByRole& given,
                   Arrays items = {}) {
    Operands operands = shapes_only(operands_of(primals), stream());
    for (int role = 0; role < kRoleCount; ++role) {
      operands.arrays[role] = given[role] ? given[role] : operands.arrays[role];
    }
    if (!items.empty()) {
      operands.items = std::move(items);
    }
    return apply(std::move(operation), std::move(operands), stream());
  }

  // `given` holds the cotangent.
  Arrays item_gradients(const Arrays& primals, const ByRole& given) {
    const Operation operation = operation_for(primals);
    const std::span inputs(primals);
    Arrays slices = item_slices(operation, inputs.last(plan().shapes.tables.size()),
                                *given[plan().route.to], stream());
    if (!slices.empty()) {
      return slices;
    }
    return unpack(derive(transposed(operation), primals, given),
                  inputs.subspan(first_item_, item_count_), stream());
  }

  // The sum of the cotangent over the places that the regions leave out.
  mx::array fill_gradient(const Arrays& primals, const mx::array& cotangent) {
    Operation marks = operation_for(primals);
    Shapes shapes = marks.plan->shapes;
    shapes.arrays[kStage].type = kBool;
    marks = replanned(marks, plan().request, plan().route, shapes);
    marks.constant = 1;
    marks.fills_from_array = false;
    const mx::Dtype dtype = cotangent.dtype();
    const mx::Dtype wide =
        dtype == mx::float16 || dtype == mx::bfloat16 ? mx::float32 : dtype;
    const mx::array left = mx::where(derive(std::move(marks), primals, {}),
                                     mx::array(0, wide), cotangent, stream());
    std::vector<int> axes(cotangent.ndim() - plan().levels.size());
    std::iota(axes.begin(), axes.end(), plan().levels.size());
    return mx::astype(mx::sum(left, axes, false, stream()), dtype, stream());
  }

  void refuse_inplace() const {
    if (operation_.inplace) {
      refuse(plan().copy.function, kNoInplaceUnderGrad);
    }
  }

  void check_derivative() const {
    refuse_inplace();
    for (const View* view : {&plan().request.src.view, &plan().request.dst.view}) {
      if (view->type || view->moves_bits()) {
        refuse(
            plan().copy.function,
            "Gradients do not pass through a reinterpreted, packed or quantized view. "
            "Use mx.stop_gradient on its array.");
      }
    }
  }

  const Operation operation_;
  const Slots slots_;
  const int first_item_, item_count_;
  const int source_, target_, fill_;  // inputs, or -1
  const bool writes_once_;
  std::vector<std::weak_ptr<mx::array::Data>> written_;
};

}  // namespace

void check_rank(const char* function, const mx::array& array, int extra_axes) {
  if (int(array.ndim()) > kMaxRank + extra_axes) {
    refuse(function, "An array has ", i64(array.ndim()), " axes, but the limit is ",
           kMaxRank + std::min(extra_axes, 0), ".");
  }
}

// A stage and a table may have an axis more, for the regions.
Shapes shapes_of(const char* function, const Operands& operands, Shapes shapes) {
  if (!operands.items.empty()) {
    set_items(function, operands.items, shapes);
  }
  for (int role = 0; role < kRoleCount; ++role) {
    if (const auto& array = operands.arrays[role]) {
      check_rank(function, *array, role == kStage);
      shapes.arrays[role] = shaped(*array);
    }
  }
  shapes.tables.clear();
  for (const mx::array& table : operands.tables) {
    check_rank(function, table, 1);
    shapes.tables.push_back(shaped(table));
  }
  return shapes;
}

Operands shapes_only(Operands operands, mx::Stream stream) {
  if (!is_shapeless(stream)) {
    return {{}, std::move(operands.tables)};
  }
  for (auto& array : operands.arrays) {
    array = array ? std::optional(mx::stop_gradient(*array, stream)) : std::nullopt;
  }
  for (mx::array& item : operands.items) {
    item = mx::stop_gradient(item, stream);
  }
  return operands;
}

mx::array apply(Operation operation, Operands operands, mx::Stream stream) {
  // An array with two roles is one input, or its buffer could not be reused.
  Arrays inputs;
  inputs.reserve(2 + operands.items.size() + operands.tables.size());
  Slots slots;
  for (int role = 0; role < kRoleCount; ++role) {
    auto& array = operands.arrays[role];
    slots[role] =
        array ? std::ranges::find(inputs, array->id(), &mx::array::id) - inputs.begin()
              : -1;
    if (slots[role] == std::ssize(inputs)) {
      inputs.push_back(std::move(*array));
    }
  }
  std::ranges::move(operands.items, std::back_inserter(inputs));
  std::ranges::move(operands.tables, std::back_inserter(inputs));
  mx::Shape shape = result_shape(operation);
  const Type type = operation.plan->shapes.arrays[operation.plan->route.to].type;
  return mx::array(std::move(shape), dtype_of(type),
                   std::make_shared<CopyRegions>(stream, std::move(operation), slots,
                                                 operands.items.size()),
                   std::move(inputs));
}

void evaluate_on(mx::array& result, const Backend& backend) {
  dynamic_cast<CopyRegions&>(result.primitive()).run(result.inputs(), result, backend);
}

}  // namespace tcopy
