// A Request is a call as the user spelled it, with its defaults still open. It is
// resolved against array shapes at the call, and again whenever a shapeless compile
// brings new ones.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "plan/view.h"

namespace tcopy {

struct AxisRequest {
  std::optional<Value> origin{};
  std::optional<Value> size{};
  i64 step = 1;
  bool named = false;  // a key of an origin dict
  bool wraps = false;
  bool operator==(const AxisRequest&) const = default;
};

struct SideRequest {
  View view;
  std::vector<AxisRequest> axes;  // may be empty where all keep their defaults
  bool operator==(const SideRequest&) const = default;
};

// An integer array of origins or sizes, with shape [n]?[columns]?.
struct TableRequest {
  bool per_region = false;
  int columns = -1;  // -1 where there is no such axis
  bool operator==(const TableRequest&) const = default;
};

struct Request {
  const char* function = "";
  SideRequest dst;  // unused in a read
  SideRequest src;
  std::vector<TableRequest> tables;
  std::optional<Value> guard;  // nothing is copied unless it is 0
  int levels = 0;  // leading axes that vmap gave every array, of equal size or 1
  bool read = false;
  bool batch = false;
  bool stack = false;
  bool fill = false;
  bool clip = false;
  bool operator==(const Request&) const = default;
};

// A request relates two arrays, dst and src. A stage (stage.h) is a third.
enum Role { kDst, kSrc, kStage, kRoleCount };

struct Shapes {
  std::array<Shaped, kRoleCount> arrays{};  // only vmap levels where they are not used
  std::vector<Shaped> tables{};
  bool operator==(const Shapes&) const = default;
};

}  // namespace tcopy
