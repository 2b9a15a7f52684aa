#include "python/values.h"

#include <nanobind/stl/string.h>

namespace tcopy {
namespace {

constexpr const char* kNoMasks =
    " Boolean masks are refused: use mx.where, or give the positions as integers.";

Boundary boundary_of(const Values& values, Name name, nb::handle mode) {
  constexpr std::pair<const char*, Boundary> kModes[] = {
      {"raise", kRaise}, {"clip", kClip},       {"wrap", kWrap},
      {"edge", kEdge},   {"reflect", kReflect}, {"symmetric", kSymmetric}};
  for (auto [word, boundary] : kModes) {
    if (PyUnicode_Check(mode.ptr()) &&
        PyUnicode_CompareWithASCIIString(mode.ptr(), word) == 0) {
      return boundary;
    }
  }
  values.fail(name, " has the unknown mode ", quoted(mode),
              ". The modes are \"raise\", \"clip\", \"wrap\", \"edge\", \"reflect\" "
              "and \"symmetric\".");
}

}  // namespace

std::string quoted(nb::handle object) {
  const nb::str full = nb::repr(object);
  return nb::len(full) > 60 ? text(nb::str(full[nb::slice(57)]).c_str(), "...")
                            : full.c_str();
}

// Integers and arrays, NumPy's too, are spared the lookup.
bool is_abstract(nb::handle object, const char* kind) {
  return !PyIndex_Check(object.ptr()) && !nb::isinstance<mx::array>(object) &&
         nb::isinstance(object, nb::module_::import_("collections.abc").attr(kind));
}

bool is_list(nb::handle object) {
  PyObject* p = object.ptr();
  return PyList_Check(p) || PyTuple_Check(p) || PyRange_Check(p) ||
         (!PyUnicode_Check(p) && !PyBytes_Check(p) && !PyByteArray_Check(p) &&
          is_abstract(object, "Sequence"));
}

bool is_numpy(nb::handle object) {
  return !PyType_Check(object.ptr()) && nb::hasattr(object, "__array_interface__") &&
         !nb::hasattr(object, "mask") &&
         nb::cast<int>(nb::getattr(object, "ndim", nb::int_(0))) > 0;
}

i64 Values::integer(Name name, nb::handle object, const char* what) {
  nb::object index;
  if (!PyLong_CheckExact(object.ptr())) {
    if (PyBool_Check(object.ptr()) || nb::isinstance<mx::array>(object) ||
        nb::hasattr(object, "mask") ||
        !(index = nb::steal(PyNumber_Index(object.ptr()))).is_valid()) {
      PyErr_Clear();
      const bool is_bool =
          std::string_view(Py_TYPE(object.ptr())->tp_name).find("bool") !=
          std::string_view::npos;
      fail<TypeError>(
          name, " has the ", what, " ", quoted(object),
          ", which is not a host integer.",
          is_bool && call_.request.indexed          ? kNoMasks
          : !nb::isinstance<mx::array>(object)      ? ""
          : std::string_view(what) == "slice bound" ? " Write tc.span(start, size)."
          : std::string_view(what) == "entry"       ? " Join arrays with mx.stack."
                                                    : "");
    }
    object = index;
  }
  int overflow;
  const i64 value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow) {
    huge = nb::borrow(object);
  }
  return overflow > 0 ? kMaxInt : overflow < 0 ? -kMaxInt - 1 : value;
}

void Values::refuse_huge(Name name, nb::handle number, Boundary boundary,
                         bool is_harmless) const {
  if (number && (boundary >= kWrap || !is_harmless)) {
    fail<std::out_of_range>(name, " has the entry ", quoted(number),
                            boundary >= kWrap ? ", which overflows a 64-bit integer."
                                              : ", which does not fit any axis.");
  }
}

mx::array Values::array(Name name, nb::handle object) {
  if (is_list(object)) {
    return list_array(name, object);
  }
  auto refuse_dtype = [&](bool is_bool) {
    fail<TypeError>(name, " must hold integers, not ",
                    nb::str(nb::getattr(object, "dtype")).c_str(), ".",
                    is_bool && call_.request.indexed ? kNoMasks : "");
  };
  if (!nb::isinstance<mx::array>(object)) {
    // MLX takes neither negative strides nor a foreign byte order from NumPy.
    const auto kind = nb::cast<std::string>(object.attr("dtype").attr("kind"));
    if (kind != "i" && kind != "u" &&
        (kind == "b" || nb::cast<i64>(object.attr("size")) > 0)) {
      refuse_dtype(kind == "b");
    }
    return array(name, nb::type<mx::array>()(object.attr("astype")(
                           kind == "u" ? "uint64" : "int64", "C")));
  }
  const mx::array array = nb::cast<mx::array>(object);
  if (array.ndim() > kMaxRank) {
    fail(name, " is an array of ", i64(array.ndim()), " axes, but may have ",
         call_.request.indexed ? kMaxRank : 2, " at most.");
  }
  if (mx::issubdtype(array.dtype(), mx::integer)) {
    return array;
  }
  if (array.size() > 0 || array.dtype() == mx::bool_) {
    refuse_dtype(array.dtype() == mx::bool_);
  }
  return mx::array(static_cast<const i64*>(nullptr),
                   array.shape());  // as from mx.array([])
}

mx::array Values::list_array(Name name, nb::handle list) {
  mx::Shape shape;
  for (nb::object inner = nb::borrow(list);;) {
    const i64 length = nb::len(inner);
    if (length > kMaxInt32 / std::max<i64>(capped_product(shape), 1) ||
        shape.size() == kMaxRank) {
      fail(name, " has an entry with more than ", kMaxInt32, " values or ", kMaxRank,
           " axes.");
    }
    shape.push_back(length);
    if (!call_.request.indexed || length == 0 ||
        !(is_list(inner = inner[0]) || is_numpy(inner))) {
      break;
    }
  }
  const i64 count = capped_product(shape);
  mx::array array(mx::allocator::malloc(8 * count), shape, mx::int64);
  if (count > 0 && !array.buffer().ptr()) {
    throw std::bad_alloc();
  }
  i64* next = count > 0 ? array.data<i64>() : nullptr;
  read_list(name, list, {shape.data(), shape.size()}, next);
  return array;
}

void Values::read_list(Name name, nb::handle list, std::span<const i32> shape,
                       i64*& next) {
  const i64 length = shape[0];
  if (!(is_list(list) || is_numpy(list)) || i64(nb::len(list)) != length) {
    fail(name, " has a nested list whose rows differ in length.");
  }
  if (PyRange_Check(list.ptr()) && length > 2 && shape.size() == 1) {
    const i64 first = integer(name, list[0]), last = integer(name, list[length - 1]);
    if (std::max(first, last) < kMaxInt / 2 && std::min(first, last) > -kMaxInt / 2) {
      for (i64 i = 0, step = (last - first) / (length - 1); i < length; ++i) {
        *next++ = first + i * step;
      }
      return;
    }
  }
  for (i64 i = 0; i < length; ++i) {
    if (shape.size() > 1) {
      read_list(name, list[i], shape.subspan(1), next);
    } else {
      *next++ = integer(name, list[i]);
    }
  }
}

Value Values::table(nb::handle object, mx::array array, TableRequest form) {
  std::vector<mx::array>& tables = call_.tables;
  i64 t = 0;
  while (t < std::ssize(tables) &&
         !((sources_[t].is(object) || tables[t].id() == array.id()) &&
           call_.request.tables[t] == form)) {
    ++t;
  }
  if (t == std::ssize(tables)) {
    sources_.push_back(nb::borrow(object));
    tables.push_back(std::move(array));
    call_.request.tables.push_back(form);
  }
  return {t, 0, Value::kTable};
}

int axis_of_key(const Values& values, Name name, i64 key, int rank, const char* side,
                u64& seen) {
  if (key < -rank || key >= rank) {
    values.fail(name, " names axis ", key, ", but ", side, " has ", rank,
                rank == 1 ? " axis." : " axes.");
  }
  const int axis = key < 0 ? key + rank : key;
  if (seen >> axis & 1) {
    values.fail(name, " names axis ", axis, " twice.");
  }
  seen |= u64(1) << axis;
  return axis;
}

bool parse_bounds(Values& values, Name name, nb::handle bounds, int rank,
                  const char* side, std::vector<AxisRequest>& axes) {
  if (PyUnicode_Check(bounds.ptr()) ||
      !(PyDict_Check(bounds.ptr()) || is_abstract(bounds, "Mapping"))) {
    const Boundary boundary = boundary_of(values, name, bounds);
    axes.resize(boundary == kRaise ? axes.size() : rank);
    for (AxisRequest& axis : axes) {
      axis.boundary = boundary;
    }
    return boundary == kClip;
  }
  axes.resize(rank);
  u64 seen = 0;
  for (nb::handle key : bounds) {
    axes[axis_of_key(values, name, values.integer(name, key, "axis"), rank, side, seen)]
        .boundary = boundary_of(values, name, bounds[key]);
  }
  return std::ranges::count(axes, kClip, &AxisRequest::boundary);
}

}  // namespace tcopy
