#include "ops/graph.h"

#include <mlx/ops.h>
#include <mlx/primitives.h>

#include <algorithm>
#include <unordered_set>

namespace tcopy {
namespace {

using Arrays = std::vector<mx::array>;

bool is_unscheduled(const mx::array& array) {
  return array.status() == mx::array::Status::unscheduled;
}

// Searches the arrays and their ancestors, as far as they pass `enters`.
template <typename Enters, typename Matches>
bool any_ancestor(Arrays open, Enters enters, Matches matches) {
  std::unordered_set<std::uintptr_t> seen;
  while (!open.empty()) {
    const mx::array array = std::move(open.back());
    open.pop_back();
    if (enters(array) && seen.insert(array.id()).second) {
      if (matches(array)) {
        return true;
      }
      open.insert(open.end(), array.inputs().rbegin(), array.inputs().rend());
    }
  }
  return false;
}

mx::array make_gate(Arrays inputs, mx::Stream stream);

// Zero where the mask is false, in all its derivatives too. Those of mx::where multiply
// by the mask, which leaves a NaN as it is.
mx::array masked(const mx::array& array, const Arrays& gate_inputs, mx::Stream stream) {
  if (gate_inputs.size() == 1) {
    return array;
  }
  const mx::array &mask = gate_inputs[1], zero(0, array.dtype());
  const mx::array value =
      mx::where(mask, mx::stop_gradient(array, stream), zero, stream);
  return make_gate({array, mask, value}, stream);
}

// Its inputs are an array, perhaps a mask, and perhaps a value to give instead.
class Gate : public mx::UnaryPrimitive {
 public:
  using UnaryPrimitive::UnaryPrimitive;

  void eval_cpu(const Arrays& inputs, mx::array& out) override {
    out.copy_shared_buffer(inputs[inputs.size() > 2 ? 2 : 0]);
  }
  void eval_gpu(const Arrays& inputs, mx::array& out) override {
    eval_cpu(inputs, out);
  }

  Arrays jvp(const Arrays& primals, const Arrays& tangents,
             const std::vector<int>& argnums) override {
    return {argnums[0] == 0 ? masked(tangents[0], primals, stream())
                            : mx::zeros_like(primals[0], stream())};
  }

  Arrays vjp(const Arrays& primals, const Arrays& cotangents,
             const std::vector<int>& argnums, const Arrays&) override {
    Arrays gradients;
    for (int arg : argnums) {
      gradients.push_back(arg == 0 ? masked(cotangents[0], primals, stream())
                                   : mx::zeros_like(primals[arg], stream()));
    }
    return gradients;
  }

  // Each item needs a gradient of its own to mask, so what they share is broadcast.
  std::pair<Arrays, std::vector<int>> vmap(const Arrays& inputs,
                                           const std::vector<int>& axes) override {
    return {
        {make_gate(mx::broadcast_arrays(mapped_first(inputs, axes, stream()), stream()),
                   stream())},
        {0}};
  }

  const char* name() const override { return "Gate"; }
  std::vector<mx::Shape> output_shapes(const Arrays& inputs) override {
    return {inputs[0].shape()};
  }
};

mx::array make_gate(Arrays inputs, mx::Stream stream) {
  return mx::array(inputs[0].shape(), inputs[0].dtype(), std::make_shared<Gate>(stream),
                   inputs);
}

}  // namespace

bool is_tracing() {
  mx::array probe({}, mx::bool_, nullptr, {});
  probe.set_tracer(true);
  return probe.is_tracer();
}

// Only there does MLX broadcast arrays whose shapes already agree.
bool is_shapeless(mx::Stream stream) {
  const mx::array probe({}, mx::bool_, nullptr, {});
  return mx::broadcast_arrays({probe, probe}, stream)[0].id() != probe.id();
}

bool is_made_by(const mx::array& array,
                std::initializer_list<std::string_view> primitives) {
  return array.has_primitive() &&
         std::ranges::count(primitives, array.primitive().name());
}

// Such an argument has neither values nor a primitive. Its tracer flag is no guide: a
// gradient taken earlier in the function clears it.
bool awaits_arguments(Arrays arrays) {
  return any_ancestor(std::move(arrays), is_unscheduled,
                      [](const mx::array& array) { return !array.has_primitive(); });
}

// vjp and jvp pass their function a tracer that has values, or else a Copy.
bool is_differentiated(Arrays arrays) {
  return any_ancestor(std::move(arrays), std::mem_fn(&mx::array::is_tracer),
                      [](const mx::array& array) {
                        return !is_unscheduled(array) || is_made_by(array, {"Copy"});
                      });
}

Arrays mapped_first(Arrays inputs, const std::vector<int>& axes, mx::Stream stream) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = axes[i] < 0 ? mx::expand_dims(inputs[i], 0, stream)
                            : mx::moveaxis(inputs[i], axes[i], 0, stream);
  }
  return inputs;
}

mx::array gated(const mx::array& array, const std::optional<mx::array>& mask,
                mx::Stream stream) {
  return make_gate(mask ? Arrays{array, *mask} : Arrays{array}, stream);
}

void replace_input(const mx::array& node, size_t index, const mx::array& input) {
  for (mx::array& output : is_unscheduled(node) ? node.outputs() : Arrays()) {
    output.inputs()[index] = input;
  }
}

}  // namespace tcopy
