// The steps of resolve.h that regions and indices share.
#pragma once

#include "plan/request.h"

namespace tcopy {

Dims find_levels(const Request& request, const Shapes& shapes);

// Lays out the view of kDst or kSrc, and refuses what that side cannot be asked.
Layout open_side(const Request& request, const Shapes& shapes, Role role,
                 const char* name);

// Gives axis number `label` of a side the step, boundary and origin that were asked
// for.
void follow(const Request& request, Role role, const Side& side, int label, Axis& axis);

void refuse_aliased_dst(const Request& request, const Side& dst);

void check_result(const char* function, const Dims& shape);

// Shapes the batch from the levels and the caller's axes, and pairs the levels.
void add_batch(Copy& copy, const Request& request, const Dims& levels,
               const Dims& axes);

// The pairs that follow those of the caller's axes.
void add_width_and_guard(Copy& copy, const Request& request, const Layout& src,
                         const Layout& dst);

}  // namespace tcopy
