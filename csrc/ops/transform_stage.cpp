// A stage has a fixed shape, so where regions are ragged or clipped it has places that
// no region keeps. The function runs on those too, and the copy ignores its results
// there. A gradient would not: it multiplies their zero cotangent by a derivative that
// may be NaN, and sums that into the arrays which the function holds. So in a trace:
//
//   1. Those places get the value of an element that is kept, whose derivatives count
//      anyway. That serves whatever the function is made of.
//   2. The function's graph is read after it is built, and each array that enters it in
//      the stage's shape gets a gate. That serves where nothing is kept, or where a
//      value is safe at one position and not at another.

#include "ops/transform_stage.h"

#include <mlx/ops.h>
#include <mlx/transforms.h>

#include <unordered_map>

#include "cpu/batch/batch.h"
#include "ops/graph.h"
#include "plan/staging.h"

namespace tcopy {
namespace {

// A stage larger than this is worth waiting for the tables that could shrink it.
constexpr i64 kWorthWaitingElements = 1 << 22;

// A copy that nothing else can write to, since the stage is cut to its values.
mx::array frozen(const mx::array& table) {
  mx::array copy(mx::allocator::malloc(table.nbytes()), table.shape(), table.dtype());
  const auto [shape, type] = shaped(table);
  const Copy all =
      whole_copy(shape, to_dims(table.strides()), to_dims(copy.strides()), type);
  cpu::run_regions({all, {}, table.data<char>(), copy.data<char>()});
  return copy;
}

StagingChoice choose(const Plan& plan, const Copy& copy, std::vector<mx::array>& tables,
                     mx::Stream stream) {
  const bool shapeless = is_shapeless(stream), measures = drops(copy) && !shapeless;
  auto from_known = [&] {
    for (mx::array& table : tables) {
      table = drops(copy) && is_readable(table) ? frozen(table) : table;
    }
    HostTables host(plan, tables);
    check_tables(copy, host.readable());
    return choose_staging(plan.request, copy, host.readable(), shapeless);
  };
  StagingChoice choice = from_known();
  if (choice.elements > kWorthWaitingElements && measures &&
      !std::ranges::all_of(tables, &mx::array::is_available) &&
      !awaits_arguments(tables)) {
    mx::eval(tables);
    choice = from_known();
  }
  for (const Pair& pair : copy.pairs) {
    if (choice.elements > 0 && pair.src.label >= 0 && pair.size.varies() &&
        pair.bound() == kLongestFold &&
        choice.staging.axes[pair.src.label].most == kMaxInt) {
      refuse(copy.function, "transform needs a limit on the size on src axis ",
             pair.src.label,
             ", but that size is traced and both sides fold. Apply the function to src "
             "before the copy.");
    }
  }
  return choice;
}

// The part of a graph that is computed from the stage.
class Body {
 public:
  struct Edge {
    mx::array node;
    size_t index;
    const mx::array& input() const { return node.inputs()[index]; }
  };

  Body(const mx::array& stage, const mx::array& result) {
    inside_[stage.id()] = true;
    // Depth first, and without recursion: a captured array may end a long chain.
    for (std::vector<Edge> path{{result, 0}}; !path.empty();) {
      const auto [node, index] = path.back();
      if (index == 0 && inside_.contains(node.id())) {
        path.pop_back();
      } else if (index < node.inputs().size()) {
        ++path.back().index;
        path.push_back({node.inputs()[index], 0});
      } else {
        add(node);
        path.pop_back();
      }
    }
  }

  bool contains(const mx::array& array) const { return inside_.at(array.id()); }

  std::vector<mx::array> nodes;
  std::vector<Edge> entries;  // by which other arrays come in

 private:
  void add(const mx::array& node) {
    // Under a shapeless compile, a broadcast has further inputs for their shapes.
    const std::span inputs(node.inputs().data(),
                           is_made_by(node, {"Broadcast"}) ? 1 : node.inputs().size());
    const bool inside = inside_[node.id()] = std::ranges::any_of(
        inputs, [&](const mx::array& input) { return contains(input); });
    for (size_t i = 0; inside && i < inputs.size(); ++i) {
      if (!contains(inputs[i])) {
        entries.push_back({node, i});
      }
    }
    if (inside) {
      nodes.push_back(node);
    }
  }

  std::unordered_map<std::uintptr_t, bool> inside_;
};

mx::array before_broadcast(mx::array array) {
  while (is_made_by(array, {"Broadcast", "Full", "AsType", "StopGradient"})) {
    array = mx::array(array.inputs()[0]);
  }
  return array;
}

// Refuses a function that could tell the stage from the regions.
void check_body(const char* function, const Body& body, const mx::array& stage,
                const mx::array& result, const StagingChoice& choice) {
  const int rank = choice.staging.axes.size();
  for (int label = 0; label < rank; ++label) {
    const int axis = label - rank;
    auto length = [&](const mx::array& array) {
      return int(array.ndim()) >= -axis ? array.shape(axis) : 1;
    };
    auto varies = [&](const mx::array& array) {
      return length(before_broadcast(array)) == length(stage);
    };

    auto brings_position = [&](const Body::Edge& edge) {
      const bool is_lookup = is_made_by(edge.node, {"Gather"}) && edge.index == 0;
      return !is_lookup && varies(edge.input());
    };
    if (choice.moved >> label & 1 && length(stage) > 1 &&
        (body.contains(result) ? std::ranges::any_of(body.entries, brings_position)
                               : varies(result))) {
      refuse(function, "transform uses or evaluates an array that varies along axis ",
             label,
             ", where regions of unknown or mostly clipped size cannot keep their "
             "positions. Apply it to src before the copy.");
    }
    if (choice.resized >> label & 1 &&
        std::ranges::any_of(body.nodes, [&](const mx::array& node) {
          return node.ndim() == stage.ndim() && node.size() < stage.size() &&
                 length(node) < length(stage);
        })) {
      refuse(function, "transform must be elementwise, but it reduces or slices axis ",
             label, ", on which its input is not as long as the regions are.");
    }
  }
}

// One of the values that are marked, or else 1.
mx::array any_of(const mx::array& values, const mx::array& marks, mx::Stream s) {
  const mx::array one(1, values.dtype());
  if (marks.size() == 0) {
    return one;
  }
  const mx::array first = mx::argmax(mx::flatten(marks, s), 0, false, s);
  const mx::array value = mx::take(mx::stop_gradient(values, s), first, s);
  return mx::where(mx::take(marks, first, s), value, one, s);
}

}  // namespace

Operation stage_transform(const Operation& direct, Operands& operands,
                          const Transform& transform, mx::Stream stream) {
  const Plan& plan = *direct.plan;
  const char* function = plan.request.function;
  const StagingChoice choice =
      choose(plan, direct.folded_copy(), operands.tables, stream);
  const Operands bare = shapes_only(operands, stream);
  // From kSrc, a stage of the regions. From kDst, marks at the places that they keep.
  auto stage_of = [&](Role from, const Staging& staging) {
    Shapes shapes = plan.shapes;
    shapes.arrays[kStage].type = from == kSrc ? plan.copy.src.type : kBool;
    Operation op = replanned(direct, plan.request, {from, kStage, staging}, shapes);
    op.fill = 0;
    op.constant = from == kSrc ? std::nullopt : std::optional(1);
    op.combine = from == kSrc ? kAssign : kAdd;
    Operands own = from == kSrc ? operands : bare;
    own.arrays[kDst] = bare.arrays[kDst];
    return apply(op, std::move(own), stream);
  };
  mx::array stage = stage_of(kSrc, choice.staging);

  // Arrays with a value for each region give a shared item a slot for each.
  auto staging_of = [&](const mx::array& array) {
    const bool is_wide = array.ndim() > 0 && array.shape(0) != stage.shape(0);
    return Staging{choice.staging.axes, choice.staging.shared && !is_wide};
  };
  std::optional<mx::array> masks[2];  // in the stage's shape, and with those slots
  auto mask_for = [&](const mx::array& array) {
    auto& mask = masks[array.shape() != stage.shape()];
    return *(mask = mask ? mask : stage_of(kDst, staging_of(array)));
  };
  const bool gates = drops(plan.copy) && stage.size() > 0 && is_tracing();
  if (gates) {
    const Staging firsts{{choice.staging.axes.size(), {kAnchorKept, 1}}};
    const auto pad = any_of(stage_of(kSrc, firsts), stage_of(kDst, firsts), stream);
    const mx::array mask = mask_for(stage);
    stage = mx::where(mask, gated(stage, mask, stream), pad, stream);
  }
  const mx::array result = transform(stage, choice.resized != 0);
  operands.arrays = {operands.arrays[kDst], bare.arrays[kSrc], result};
  operands.items = bare.items;
  const Operation scatter =
      replanned(direct, plan.request, {kStage, kDst, staging_of(result)},
                shapes_of(function, operands, plan.shapes));

  if (gates || choice.resized) {
    const Body body(stage, result);
    check_body(function, body, stage, result, choice);
    for (const Body::Edge& edge : body.entries) {
      const mx::array input = edge.input();
      if (gates && mx::issubdtype(input.dtype(), mx::inexact) &&
          (input.shape() == stage.shape() || input.shape() == result.shape())) {
        replace_input(edge.node, edge.index, gated(input, mask_for(input), stream));
      }
    }
  }
  return scatter;
}

}  // namespace tcopy
