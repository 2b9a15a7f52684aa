// From Python's integers, lists and arrays to a Request's values and tables.
#pragma once

#include <mlx/utils.h>
#include <nanobind/nanobind.h>

#include "ops/ops.h"
#include "plan/message.h"

namespace tcopy {

namespace nb = nanobind;

// For refuse().
struct TypeError : nb::builtin_exception {
  explicit TypeError(const std::string& message)
      : builtin_exception(nb::exception_type::type_error, message.c_str()) {}
};

// An object's repr, cut short if it is long.
std::string quoted(nb::handle object);

// Whether it is an instance of that class in collections.abc.
bool is_abstract(nb::handle object, const char* kind);
bool is_list(nb::handle object);
// A NumPy array with at least one axis. A masked one has no plain values to give.
bool is_numpy(nb::handle object);

inline bool has_many(nb::handle object) {
  return !PyLong_Check(object.ptr()) &&
         (nb::isinstance<mx::array>(object) || is_list(object) || is_numpy(object));
}

// An argument's name in messages, in two parts.
struct Name {
  const char* prefix;
  const char* rest;
};

class Values {
 public:
  explicit Values(Call& call) : call_(call) {}

  template <typename Error = std::invalid_argument, typename... Parts>
  [[noreturn]] void fail(Name name, const Parts&... parts) const {
    refuse<Error>(call_.request.function, name.prefix, name.rest, parts...);
  }

  // One beyond 64 bits becomes the nearest int64, and is left in `huge`.
  i64 integer(Name name, nb::handle object, const char* what = "entry");
  // Of something that has_many(). Lists may be nested in an index.
  mx::array array(Name name, nb::handle object);
  // One object is one table wherever it is used, so equal sizes are known to be equal.
  Value table(nb::handle object, mx::array array, TableRequest form);

  // The nearest int64 serves as well only where it is clipped, or is a step never
  // taken.
  void refuse_huge(Name name, nb::handle number, Boundary boundary,
                   bool is_harmless) const;

  nb::object huge;

 private:
  mx::array list_array(Name name, nb::handle list);
  void read_list(Name name, nb::handle list, std::span<const i32> shape, i64*& next);

  Call& call_;
  mx::SmallVector<nb::object, 4> sources_;
};

// Gives each axis its mode from `bounds`, which is one for all, or a dict. `axes` is
// sized to the rank unless all raise. Returns whether any clips.
bool parse_bounds(Values& values, Name name, nb::handle bounds, int rank,
                  const char* side, std::vector<AxisRequest>& axes);

// The number of a dict's axis, which it adds to the bits of those `seen`.
int axis_of_key(const Values& values, Name name, i64 key, int rank, const char* side,
                u64& seen);

}  // namespace tcopy
