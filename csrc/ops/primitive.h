// The one primitive: an Operation on arrays.
#pragma once

#include "backends/tables.h"

namespace tcopy {

// The arrays that are read or written. The plan has the shapes of the others, except
// under a shapeless compile, where they come from arrays here (see shapes_only()).
using ByRole = std::array<std::optional<mx::array>, kRoleCount>;

struct Operands {
  ByRole arrays;
  std::vector<mx::array> tables;
  std::vector<mx::array> items{};  // of a list, which stand in the place of kSrc
};

inline constexpr const char* kInplaceName = "CopyRegionsInPlace";
inline constexpr const char* kNoInplaceUnderGrad =
    "inplace=True cannot be used under grad or vmap. Drop it: dst's buffer is still "
    "reused where nothing else holds it.";

void check_rank(const char* function, const mx::array& array, int extra_axes = 0);

// `shapes`, with those of the given arrays in their places.
Shapes shapes_of(const char* function, const Operands& operands, Shapes shapes = {});

// What stands for operands whose values are not needed, but for those of the tables.
Operands shapes_only(Operands operands, mx::Stream stream);

// Adds the primitive to the graph.
mx::array apply(Operation operation, Operands operands, mx::Stream stream);

// Hands a result of apply(), whose inputs are evaluated, to a back end.
void evaluate_on(mx::array& result, const Backend& backend);

}  // namespace tcopy
