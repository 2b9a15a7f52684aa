// An operation moves a request's regions from any one role to another:
//
//   copy: src -> dst      read: src -> stage      transform: src -> stage, stage -> dst
//
// and its gradient is the same with `from` and `to` exchanged.
#pragma once

#include <memory>

#include "plan/items.h"
#include "plan/stage.h"

namespace tcopy {

struct Route {
  Role from = kSrc;
  Role to = kDst;
  Staging staging{};
  bool operator==(const Route&) const = default;
};

// A request along a route, checked for particular shapes.
struct Plan {
  Request request;
  Route route;
  Shapes shapes;
  Copy copy{};
  Dims levels{};
  ItemTable items{};
  bool can_fault = false;  // for some values in the tables

  Shaped result() const;
};

// An origin that nothing else in a plan depends on.
struct HostOrigin {
  Role role;
  int axis;
  i64 value;
  bool operator==(const HostOrigin&) const = default;
};

// A plan, which calls that differ in their host origins share, and what to do with it.
struct Operation {
  std::shared_ptr<const Plan> plan{};
  Inline<HostOrigin, 8> origins{};
  Combine combine = kAssign;
  // A source element counts only for the last region that holds it. This is the
  // transpose of kAssign, where the last region wins.
  bool last_only = false;
  std::optional<u64> constant{};  // a result element's bits, in place of the source
  std::optional<u64> fill{};      // the same, in place of the target
  bool fills_from_array = false;  // the array of kFill, in place of `fill`
  bool inplace = false;
  // Its sums in a half type are taken in float32, and its zeros may have either sign.
  bool is_gradient = false;
  bool checked = false;  // the tables are constants, and were checked at the call

  Copy folded_copy() const;
  // The same, simpler where these shapes and origins keep a fold inside its axis.
  Copy copy() const;
  bool operator==(const Operation&) const = default;
};

// Memory for this thread's next Operation::copy(). Pairs pass malloc's quick sizes,
// which would cost a one-token append a twentieth of its time.
inline thread_local std::vector<Pair> spare_pairs;

// These raise for all that the shapes and the host values show to be wrong. A stage
// that is written gets its shape from the plan.
Operation plan_call(Request request, const Route& route, const Shapes& shapes);
Operation replanned(Operation operation, Request request, Route route, Shapes shapes);

// Law: <operation(x), y> == <x, transposed(operation)(y)>, where both start as zeros.
Operation transposed(const Operation& operation);

}  // namespace tcopy
