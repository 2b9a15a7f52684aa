#include "ops/unpack.h"

#include <mlx/ops.h>
#include <mlx/primitives.h>

#include "backends/backend.h"
#include "ops/graph.h"

namespace tcopy {
namespace {

using Arrays = std::vector<mx::array>;

// One item's view. Under a shapeless compile its place is not the traced one, so it has
// two more inputs: the item, for its shape, and any view before it, which it follows.
class Unpack : public mx::UnaryPrimitive {
 public:
  Unpack(mx::Stream stream, i64 offset, mx::Shape shape)
      : UnaryPrimitive(stream), offset_(offset), shape_(std::move(shape)) {}

  static mx::array make(mx::Stream stream, i64 offset, mx::Shape shape, Arrays inputs) {
    const auto view = std::make_shared<Unpack>(stream, offset, std::move(shape));
    const mx::Dtype dtype = inputs[0].dtype();
    mx::Shape whole = view->shape_for(inputs);
    return mx::array(std::move(whole), dtype, view, std::move(inputs));
  }

  void eval_cpu(const Arrays& inputs, mx::array& out) override {
    const mx::array& packed = inputs[0];
    const int levels = packed.ndim() - 1;
    i64 offset = inputs.size() == 1 ? offset_ : 0;
    if (inputs.size() > 2) {
      offset = (inputs[2].offset() - packed.offset()) / packed.itemsize() +
               size_after(inputs[2], levels);
    }
    mx::Strides strides = out.strides();
    i64 span = out.size() > 0 ? size_after(out, levels) : 0;
    for (int d = 0; d < levels && span > 0; ++d) {
      strides[d] = packed.strides()[d];
      span += (out.shape(d) - 1) * strides[d];
    }
    const bool is_dense = span == i64(out.size());
    out.copy_shared_buffer(packed, strides,
                           {is_dense, is_dense, is_dense && is_line(out.shape())}, span,
                           offset);
  }
  void eval_gpu(const Arrays& inputs, mx::array& out) override {
    eval_cpu(inputs, out);
  }

  Arrays jvp(const Arrays& primals, const Arrays& tangents,
             const std::vector<int>& argnums) override {
    const mx::array packed =
        argnums[0] == 0 ? tangents[0] : mx::zeros_like(primals[0], stream());
    mx::Shape start(packed.ndim(), 0), stop = packed.shape();
    start.back() = offset_;
    stop.back() = offset_ + capped_product(shape_);
    return {mx::reshape(mx::slice(packed, start, stop, stream()), shape_for(primals),
                        stream())};
  }

  Arrays vjp(const Arrays& primals, const Arrays& cotangents,
             const std::vector<int>& argnums, const Arrays&) override {
    mx::Shape flat = primals[0].shape();
    const int total = std::exchange(flat.back(), capped_product(shape_)),
              last = flat.size() - 1;
    const mx::array row = mx::reshape(cotangents[0], flat, stream());
    Arrays gradients;
    for (int arg : argnums) {
      gradients.push_back(arg > 0 ? mx::zeros_like(primals[arg], stream())
                                  : mx::pad(row, {last}, {int(offset_)},
                                            {total - flat.back() - int(offset_)},
                                            mx::array(0, row.dtype()), "constant",
                                            stream()));
    }
    return gradients;
  }

  // The packed array and the views are mapped on their first axis, or not at all.
  std::pair<Arrays, std::vector<int>> vmap(const Arrays& inputs,
                                           const std::vector<int>& axes) override {
    Arrays mapped = inputs;
    if (inputs.size() > 1 && axes[1] > 0) {
      mapped[1] = mx::moveaxis(inputs[1], axes[1], 0, stream());
    }
    return {{make(stream(), offset_, shape_, std::move(mapped))}, {axes[0]}};
  }

  const char* name() const override { return "Unpack"; }
  std::vector<mx::Shape> output_shapes(const Arrays& inputs) override {
    return {shape_for(inputs)};
  }

 private:
  static i64 size_after(const mx::array& array, int levels) {
    return capped_product(
        std::span(array.shape().data(), array.ndim()).subspan(levels));
  }

  mx::Shape shape_for(const Arrays& inputs) const {
    const mx::Shape &levels = inputs[0].shape(),
                    &own = inputs.size() > 1 ? inputs[1].shape() : shape_;
    mx::Shape shape(levels.begin(), levels.end() - 1);
    shape.insert(shape.end(), own.end() - shape_.size(), own.end());
    return shape;
  }

  const i64 offset_;
  const mx::Shape shape_;  // without the levels
};

}  // namespace

Arrays unpack(const mx::array& packed, std::span<const mx::array> items,
              mx::Stream stream) {
  const bool shapeless = is_shapeless(stream);
  Arrays views;
  views.reserve(items.size());
  i64 offset = 0;
  for (const mx::array& item : items) {
    Arrays inputs{packed};
    if (shapeless) {
      inputs.push_back(mx::stop_gradient(item, stream));
      inputs.insert(inputs.end(), views.end() - !views.empty(), views.end());
    }
    const mx::Shape shape(item.shape().begin() + packed.ndim() - 1, item.shape().end());
    views.push_back(Unpack::make(stream, offset, shape, std::move(inputs)));
    offset += capped_product(shape);
  }
  return views;
}

}  // namespace tcopy
