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

#include "ops/graph.h"

#include "plan/staging.h"

namespace tcopy {
namespace {

// A stage larger than this is worth waiting for the tables that could shrink it.
constexpr i64 kWorthWaitingElements = 1 << 22;

// A copy that nothing else can write to, since the stage is cut to its values.
mx::array frozen(const mx::array& table) {
  const i64 rows = table.ndim() > 1 ? table.shape(0) : 1, size = table.itemsize();
  mx::array copy(mx::allocator::malloc(table.nbytes()), table.shape(), table.dtype());
  for (i64 i = 0, columns = table.ndim() > 0 ? table.shape(-1) : 1; i < rows * columns;
       ++i) {
    const i64 offset =
        i == 0 ? 0 : i % columns * table.strides(-1) + i / columns * table.strides(0);
    std::memcpy(copy.data<char>() + i * size, table.data<char>() + offset * size, size);
  }
  return copy;
}

StagingChoice choose(const Plan& plan, const Copy& copy, std::vector<mx::array>& tables,
                     mx::Stream stream) {
  const bool drops = plan.request.clip || is_ragged(copy),
             measures = drops && !is_shapeless(stream);
  auto from_known = [&] {
    for (mx::array& table : tables) {
      table = drops && table.is_available() && is_in_host_memory(table) ? frozen(table)
                                                                        : table;
    }
    return choose_staging(plan.request, copy, HostTables(plan, tables).readable(),
                          measures);
  };
  StagingChoice choice = from_known();
  if (choice.elements > kWorthWaitingElements && measures &&
      !std::ranges::all_of(tables, &mx::array::is_available) &&
      !awaits_arguments(tables)) {
    mx::eval(tables);
    check_tables(copy, HostTables(plan, tables).readable());
    choice = from_known();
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
    if (length(stage) <= 1) {
      continue;
    }
    auto brings_position = [&](const Body::Edge& edge) {
      const bool is_lookup = is_made_by(edge.node, {"Gather"}) && edge.index == 0;
      return !is_lookup && varies(edge.input());
    };
    if (choice.moved >> label & 1 &&
        (body.contains(result) ? std::ranges::any_of(body.entries, brings_position)
                               : varies(result))) {
      refuse(
          function, "transform uses or evaluates an array that varies along axis ",
          label,
          ", but its input cannot keep the regions' positions there: their sizes are "
          "unknown, or far larger than what is kept. Apply it to src before the copy.");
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

mx::array padded_with_kept(const mx::array& stage, const mx::array& mask,
                           mx::Stream s) {
  const mx::array places = mx::flatten(mask, s), first = mx::argmax(places, s);
  const mx::array values = mx::flatten(mx::stop_gradient(stage, s), s);
  const mx::array filler =
      mx::where(mx::take(places, first, 0, s), mx::take(values, first, 0, s),
                mx::array(1, stage.dtype()), s);
  return gated(mx::where(mask, stage, filler, s), mask, s);
}

}  // namespace

Operation stage_transform(const Operation& direct, Operands& operands,
                          const Transform& transform, mx::Stream stream) {
  const Plan& plan = *direct.plan;
  const char* function = plan.request.function;
  const StagingChoice choice = choose(plan, direct.copy(), operands.tables, stream);
  const Operands bare{{shape_only(*operands.arrays[kDst], stream),
                       shape_only(*operands.arrays[kSrc], stream)},
                      operands.tables};
  auto into_stage = [&](Role from, Staging staging, Type type) {
    Shapes shapes = plan.shapes;
    shapes.arrays[kStage].type = type;
    Operation operation =
        replanned(direct, plan.request, {from, kStage, std::move(staging)}, shapes);
    operation.fill = 0;
    return operation;
  };
  mx::array stage =
      apply(into_stage(kSrc, choice.staging, plan.copy.src.type),
            {{bare.arrays[kDst], operands.arrays[kSrc]}, operands.tables}, stream);

  // Arrays with a value for each region give a shared item a slot for each.
  auto staging_of = [&](const mx::array& array) {
    return Staging{choice.staging.axes,
                   choice.staging.shared &&
                       (array.ndim() == 0 || array.shape(0) == stage.shape(0))};
  };
  // The places that the regions keep, in the stage's shape or with those slots.
  std::optional<mx::array> masks[2];
  auto mask_for = [&](const mx::array& array) {
    auto& mask = masks[array.shape() != stage.shape()];
    if (!mask) {
      Operation marks = into_stage(kDst, staging_of(array), kBool);
      marks.constant = 1;
      marks.combine = kAdd;
      mask = apply(std::move(marks), bare, stream);
    }
    return *mask;
  };
  const bool gates = (plan.request.clip || is_ragged(plan.copy) || choice.moved) &&
                     stage.size() > 0 && is_tracing();
  stage = gates ? padded_with_kept(stage, mask_for(stage), stream) : stage;
  const mx::array result = transform(stage, choice.resized != 0);
  operands.arrays = {operands.arrays[kDst], bare.arrays[kSrc], result};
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
