// What MLX's graph shows of the transformations around a call. MLX has no way to ask.
#pragma once

#include <mlx/array.h>
#include <mlx/stream.h>

#include <optional>
#include <string_view>

namespace tcopy {

namespace mx = mlx::core;

// Under grad, jvp, vmap or compile.
bool is_tracing();
// Under a shapeless compile.
bool is_shapeless(mx::Stream stream);

bool is_made_by(const mx::array& array,
                std::initializer_list<std::string_view> primitives);

// Whether any is computed from an argument that compile or vmap is tracing.
bool awaits_arguments(std::vector<mx::array> arrays);
// Whether any is computed from an argument that is being differentiated.
bool is_differentiated(std::vector<mx::array> arrays);

// A primitive's inputs under vmap, with the mapped axis first, or a new one of size 1.
std::vector<mx::array> mapped_first(std::vector<mx::array> inputs,
                                    const std::vector<int>& axes, mx::Stream stream);

// `array` itself, as a node that compile merges with no other. Where `mask` is false,
// it passes back a gradient of zero, even in place of a NaN.
mx::array gated(const mx::array& array, const std::optional<mx::array>& mask,
                mx::Stream stream);

// Replaces an input of a node, unless that has been evaluated.
void replace_input(const mx::array& node, size_t index, const mx::array& input);

}  // namespace tcopy
