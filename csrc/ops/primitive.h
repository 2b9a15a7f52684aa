// The one primitive. It is linear in its arrays, and closed under MLX's
// transformations: each is the primitive again, along another route (plan/prepare.h).
#pragma once

#include <mlx/primitives.h>

#include <array>
#include <optional>

#include "backends/backend.h"

namespace tcopy {

using SharedPlan = std::shared_ptr<const Plan>;

struct Attributes {
  Op op = Op::kAssign;
  bool fresh =
      false;  // the result starts as zeros, and not as the role that is written
  bool inplace = false;
  bool widens = false;   // sums in a half type are taken in float32
  bool checked = false;  // the tables are constants, and were checked at the call

  bool operator==(const Attributes&) const = default;
};

// The arrays that are read or written. The plan has the shapes of the others, except
// under a shapeless compile, where they come from arrays here (see shape_only()).
using ByRole = std::array<std::optional<mx::array>, kRoleCount>;

struct Operands {
  ByRole arrays;
  std::vector<mx::array> tables;
  std::optional<mx::array>
      constant{};  // one element, in place of the role that is read
};

inline constexpr const char* kNoInplaceUnderGrad =
    "inplace=True cannot be used under grad or vmap. Drop it: dst's buffer is still "
    "reused where nothing else holds it.";

mx::Dtype dtype_of(Type type);
void check_rank(const char* function, const mx::array& array, size_t extra_axes = 0);

// `shapes`, with those of the given arrays in their places.
Shapes shapes_of(const char* function, const Operands& operands, Shapes shapes = {});

// What stands for an array whose values are not needed.
std::optional<mx::array> shape_only(const mx::array& array, mx::Stream stream);

// Adds the primitive to the graph.
mx::array apply(SharedPlan plan, Attributes attributes, Operands operands,
                mx::Stream stream);

class CopyRegions : public mx::UnaryPrimitive {
 public:
  static constexpr const char* kInplaceName = "CopyRegionsInPlace";
  // The input that stands for each role and for the constant, or -1. Tables come last.
  static constexpr int kConstant = kRoleCount;
  using Slots = std::array<int, kRoleCount + 1>;

  CopyRegions(mx::Stream stream, SharedPlan plan, Attributes attributes, Slots slots);

  void eval_cpu(const std::vector<mx::array>& inputs, mx::array& out) override {
    evaluate(inputs, out, cpu_backend());
  }
  void eval_gpu(const std::vector<mx::array>& inputs, mx::array& out) override {
    evaluate(inputs, out, gpu_backend());
  }

  std::vector<mx::array> jvp(const std::vector<mx::array>& primals,
                             const std::vector<mx::array>& tangents,
                             const std::vector<int>& argnums) override;
  std::vector<mx::array> vjp(const std::vector<mx::array>& primals,
                             const std::vector<mx::array>& cotangents,
                             const std::vector<int>& argnums,
                             const std::vector<mx::array>& outputs) override;
  std::pair<std::vector<mx::array>, std::vector<int>> vmap(
      const std::vector<mx::array>& inputs, const std::vector<int>& axes) override;

  const char* name() const override {
    return attributes_.inplace ? kInplaceName : "CopyRegions";
  }
  bool is_equivalent(const mx::Primitive& other) const override;
  std::vector<mx::Shape> output_shapes(const std::vector<mx::array>& inputs) override;

 private:
  // The primitive outlives its first shapes under a shapeless compile.
  SharedPlan plan_for(const std::vector<mx::array>& inputs) const;
  void evaluate(const std::vector<mx::array>& inputs, mx::array& out,
                const Backend& backend);
  bool has_written(const mx::array& target);

  std::span<const mx::array> tables_of(const std::vector<mx::array>& inputs) const {
    return std::span(inputs).last(plan_->shapes.tables.size());
  }
  // The inputs that are read and written, or -1.
  int source_slot() const {
    return slots_[kConstant] < 0 ? slots_[plan_->route.from] : -1;
  }
  int target_slot() const { return attributes_.fresh ? -1 : slots_[plan_->route.to]; }
  Operands operands_of(const std::vector<mx::array>& inputs) const;
  Operands derived_operands(const std::vector<mx::array>& primals, ByRole given,
                            Role from);
  void refuse_inplace() const;
  void refuse_opaque_views() const;

  SharedPlan plan_;
  Attributes attributes_;
  Slots slots_;
  // compile runs the primitives of a lazy array that it captures on every call. An
  // in-place one that was made outside it keeps the buffers that it has written.
  std::optional<std::vector<std::weak_ptr<mx::array::Data>>> written_;
};

}  // namespace tcopy
