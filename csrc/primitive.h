// The one primitive. It is linear in its arrays, and closed under MLX's
// transformations: each is the primitive again, along another route (plan/prepare.h).
#pragma once

#include <mlx/primitives.h>

#include <array>
#include <optional>

#include "backend.h"
#include "plan/prepare.h"

namespace tcopy {

struct Recipe {
  std::shared_ptr<const Request> request;
  Route route{};
  Op op = Op::kAssign;
  bool fresh = false;  // the result starts as zeros; its frame gives only a shape
  bool inplace = false;
  bool reports = true;
  mx::Dtype dtype = mx::float32;  // of the result

  bool operator==(const Recipe&) const = default;
};

// An array for each frame in use, bar a stage that is being written.
using Frames = std::array<std::optional<mx::array>, kFrameCount>;

struct Operands {
  Frames frames;
  std::vector<mx::array> tables;
};

// What the primitive keeps of a Prepared. Small enough for malloc's fast path.
struct Resolution {
  Copy copy;
  mx::Shape levels;
  mx::Shape shape;
};

Type type_of(mx::Dtype dtype);
Shaped shaped(const char* function, const mx::array& array);

// Adds the primitive to the graph. With `checks_tables`, tables that the host can read
// now are checked now.
mx::array apply(Recipe recipe, Operands operands, mx::Stream stream,
                bool checks_tables = false);

class CopyRegions : public mx::UnaryPrimitive {
 public:
  // The input that stands for each frame, or -1. The tables come last.
  using Slots = std::array<int, kFrameCount>;

  CopyRegions(mx::Stream stream, Recipe recipe, Slots slots,
              const std::vector<mx::array>& inputs);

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

  const char* name() const override { return "CopyRegions"; }
  bool is_equivalent(const mx::Primitive& other) const override;
  std::vector<mx::Shape> output_shapes(const std::vector<mx::array>& inputs) override;

  const Resolution& prepared() const { return prepared_; }

 private:
  Resolution resolve_for(const std::vector<mx::array>& inputs) const;
  // The primitive outlives its first shapes under a shapeless compile.
  const Resolution& prepared_for(const std::vector<mx::array>& inputs,
                                 std::optional<Resolution>& storage) const;
  void evaluate(const std::vector<mx::array>& inputs, mx::array& out,
                const Backend& backend);

  size_t first_table(const std::vector<mx::array>& inputs) const {
    return inputs.size() - recipe_.request->tables.size();
  }
  Operands with_shapes(const std::vector<mx::array>& inputs, Frames given);
  void refuse_opaque_views() const;
  mx::array source_gradient(const std::vector<mx::array>& primals,
                            const mx::array& cotangent,
                            const std::optional<mx::array>& onto);

  Recipe recipe_;
  Slots slots_;
  std::shared_ptr<Mailbox> mailbox_;
  mx::SmallVector<i32, 24> input_shapes_;  // end to end
  Resolution prepared_;
};

// Zeros that take no memory and do not depend on `array`, except for its shape under a
// shapeless compile.
mx::array zeros_shaped_like(const mx::array& array, mx::Dtype dtype, mx::Stream stream);

}  // namespace tcopy
