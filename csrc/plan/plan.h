// An operation moves a request's regions from any one role to another:
//
//   copy: src -> dst      read: src -> stage      transform: src -> stage, stage -> dst
//
// and its gradient is the same with `from` and `to` exchanged.
#pragma once

#include <memory>

#include "plan/stage.h"

namespace tcopy {

struct Route {
  Role from = kSrc;
  Role to = kDst;
  Staging staging{};
  bool operator==(const Route&) const = default;
};

// A request along a route, for particular shapes.
struct Plan {
  std::shared_ptr<const Request> request;
  Route route;
  Shapes shapes;
  Copy copy;
  Dims levels;

  Shaped result() const;
};

// Raises for all that the shapes and the host values show to be wrong. A stage that is
// written gets its shape here.
Plan make_plan(std::shared_ptr<const Request> request, Route route, Shapes shapes);

Plan transposed(Plan plan);

}  // namespace tcopy
