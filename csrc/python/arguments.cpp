#include "python/arguments.h"

#include <mlx/utils.h>
#include <nanobind/stl/string.h>

#include "plan/message.h"

namespace tcopy {
namespace {

enum Part { kOrigin, kShape, kStep };

// One argument, before its axes are known.
struct Argument {
  struct Item {
    i64 axis;
    Value value;
  };
  const char* prefix;
  Part part;
  Inline<Item, kMaxRank + 1> items{};
  i64 length = -1;  // of a sequence; -1 for a dict or None
  bool per_region = false;

  std::string name() const {
    return text(prefix, part == kOrigin ? "origin" : part == kShape ? "shape" : "step");
  }
};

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

// A NumPy array with at least one axis. A masked one has no plain values to give.
bool is_numpy(nb::handle object) {
  return !PyType_Check(object.ptr()) && nb::hasattr(object, "__array_interface__") &&
         !nb::hasattr(object, "mask") &&
         nb::cast<int>(nb::getattr(object, "ndim", nb::int_(0))) > 0;
}

class Parser {
 public:
  explicit Parser(Call& call) : call_(call), request_(call.request) {}

  void parse(Argument& argument, nb::handle object) {
    if (object.is_none()) {
      return;
    }
    if (PyDict_Check(object.ptr())) {
      for (auto [key, entry] : nb::borrow<nb::dict>(object)) {
        add(argument, integer(argument, key, "axis"), entry);
      }
    } else if (is_list(object)) {
      parse_sequence(argument, object);
    } else if (nb::isinstance<mx::array>(object) &&
               nb::inst_ptr<mx::array>(object)->ndim() > 0) {
      parse_whole(argument, object);
    } else if (is_abstract(object, "Mapping")) {
      parse(argument, nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(object));
    } else if (!PyLong_Check(object.ptr()) && is_numpy(object)) {
      nb::cast<int>(object.attr("ndim")) == 1
          ? parse_sequence(argument, object.attr("tolist")())
          : parse_whole(argument, object);
    } else {
      argument.length = 1;
      add(argument, 0, object);
    }
  }

  void assign(const Argument& argument, std::vector<AxisRequest>& axes,
              const char* side) const {
    const i64 rank = axes.size();
    if (argument.length >= 0 && argument.length != rank) {
      fail(argument, " has ", argument.length,
           argument.length == 1 ? " entry" : " entries", ", but ", side, " has ", rank,
           rank == 1 ? " axis" : " axes",
           ". Give one entry for each axis, or name axes as in {0: entry}",
           request_.batch ? ", where an entry may hold a value for each region." : ".");
    }
    u64 seen = 0;
    for (auto [key, value] : argument.items) {
      if (key < -rank || key >= rank) {
        fail(argument, " names axis ", key, ", but ", side, " has ", rank,
             rank == 1 ? " axis." : " axes.");
      }
      const i64 index = key < 0 ? key + rank : key;
      if (seen >> index & 1) {
        fail(argument, " names axis ", index, " twice.");
      }
      seen |= u64(1) << index;
      AxisRequest& axis = axes[index];
      if (argument.part == kOrigin) {
        axis.origin = value;
        axis.named = argument.length < 0;
      } else if (argument.part == kShape) {
        axis.size = value;
      } else if ((axis.step = value.number) == 0) {
        fail(argument, " is 0 on axis ", index, ", but steps must not be zero.");
      }
    }
  }

 private:
  template <typename Error = std::invalid_argument, typename... Parts>
  [[noreturn]] void fail(const Argument& argument, const Parts&... parts) const {
    refuse<Error>(request_.function, argument.name(), parts...);
  }

  // Integers beyond 64 bits fit no axis: an error, or under clipping the nearest int64.
  i64 integer(const Argument& argument, nb::handle object,
              const char* what = "entry") const {
    nb::object index;
    if (!PyLong_CheckExact(object.ptr())) {
      if (PyBool_Check(object.ptr()) || nb::isinstance<mx::array>(object) ||
          nb::hasattr(object, "mask") ||
          !(index = nb::steal(PyNumber_Index(object.ptr()))).is_valid()) {
        PyErr_Clear();
        fail<TypeError>(
            argument, " has the ", what, " ", quoted(object),
            ", which is not a host integer.",
            nb::isinstance<mx::array>(object) ? " Join arrays with mx.stack." : "");
      }
      object = index;
    }
    int overflow;
    i64 value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    if (overflow && !request_.clip && argument.part != kStep) {
      fail<std::out_of_range>(argument, " has the ", what, " ", quoted(object),
                              ", which does not fit any axis.");
    }
    return overflow > 0 ? kMaxInt : overflow < 0 ? -kMaxInt - 1 : value;
  }

  void parse_sequence(Argument& argument, nb::handle sequence) {
    bool all_lists = true;
    for (nb::handle entry : sequence) {
      all_lists &= is_list(entry);
      if (!all_lists) {
        break;
      }
    }
    argument.length = nb::len(sequence);
    if (all_lists && argument.length > 0) {
      fail(argument,
           " is a list of lists, which could hold a row for each region or for "
           "each axis. Write mx.array(rows) for the first, or {0: values, 1: values} "
           "for the second.");
    }
    if (argument.length <= kMaxRank) {
      i64 axis = 0;
      for (nb::handle entry : sequence) {
        add(argument, axis++, entry);
      }
    }
  }

  // An array of shape [rank] or [n, rank].
  void parse_whole(Argument& argument, nb::handle object) {
    mx::array array = table_array(argument, object);
    if (array.ndim() > 1u + request_.batch) {
      fail(argument, " is an array of shape ", to_dims(array.shape()),
           ", but must have shape [rank]",
           request_.batch ? " or [n, rank]."
                          : ". For n regions use the batched function.");
    }
    argument.length = array.shape(-1);
    argument.per_region = array.ndim() == 2;
    i64 table = add_table(object, std::move(array),
                          {argument.per_region, int(argument.length)});
    for (int axis = 0; axis < argument.length && argument.length <= kMaxRank; ++axis) {
      argument.items.push_back({axis, {table, axis, Value::kTable}});
    }
  }

  void add(Argument& argument, i64 axis, nb::handle entry) {
    if (argument.items.size() > kMaxRank) {
      fail(argument, " names more than ", kMaxRank, " axes.");
    }
    if (!entry.is_none()) {
      argument.items.push_back({axis, value_of(argument, entry)});
    }
  }

  Value value_of(Argument& argument, nb::handle entry) {
    if (PyLong_Check(entry.ptr()) ||
        !(nb::isinstance<mx::array>(entry) || is_list(entry) || is_numpy(entry))) {
      return {integer(argument, entry)};
    }
    mx::array array = table_array(argument, entry);
    if (array.ndim() > 1 || (!request_.batch && array.size() != 1)) {
      fail(
          argument, " has an entry of shape ", to_dims(array.shape()),
          request_.batch
              ? ", but an entry is one value or a 1-d array with one for each region."
              : ", but an entry is one value. For n regions use the batched function.");
    }
    TableRequest form;
    if (array.ndim() == 1) {
      form = request_.batch ? TableRequest{true, -1} : TableRequest{false, 1};
    }
    argument.per_region |= form.per_region;
    return {add_table(entry, std::move(array), form), 0, Value::kTable};
  }

  mx::array table_array(const Argument& argument, nb::handle object) const {
    if (argument.part == kStep || (argument.part == kShape && request_.read)) {
      fail<TypeError>(
          argument, " takes host integers, the same for all regions",
          argument.part == kStep
              ? "."
              : ", because it "
                "sets the result's shape. Copy ragged regions with copy_slices.");
    }
    if (is_list(object)) {
      return list_array(argument, object);
    }
    auto refuse_dtype = [&] {
      fail<TypeError>(argument, " must hold integers, not ",
                      nb::str(nb::getattr(object, "dtype")).c_str(), ".");
    };
    if (!nb::isinstance<mx::array>(object)) {
      // MLX takes neither negative strides nor a foreign byte order from NumPy.
      const auto kind = nb::cast<std::string>(object.attr("dtype").attr("kind"));
      if (kind != "i" && kind != "u" && nb::cast<i64>(object.attr("size")) > 0) {
        refuse_dtype();
      }
      return nb::cast<mx::array>(nb::type<mx::array>()(
          object.attr("astype")(kind == "u" ? "uint64" : "int64", "C")));
    }
    const mx::array array = nb::cast<mx::array>(object);
    if (array.ndim() > kMaxRank) {
      fail(argument, " is an array of ", i64(array.ndim()),
           " axes, but may have 2 at most.");
    }
    if (mx::issubdtype(array.dtype(), mx::integer)) {
      return array;
    }
    if (array.size() > 0) {
      refuse_dtype();
    }
    return mx::array(static_cast<const i64*>(nullptr),
                     array.shape());  // as from mx.array([])
  }

  mx::array list_array(const Argument& argument, nb::handle list) const {
    const i64 length = nb::len(list);
    if (length > kMaxInt32) {
      fail(argument, " has an entry with more than ", kMaxInt32, " values.");
    }
    mx::array array(mx::allocator::malloc(8 * length), {i32(length)}, mx::int64);
    if (length > 0 && !array.buffer().ptr()) {
      throw std::bad_alloc();
    }
    i64* values = length > 0 ? array.data<i64>() : nullptr;
    if (PyRange_Check(list.ptr()) && length > 2) {
      const i64 first = integer(argument, list[0]),
                last = integer(argument, list[length - 1]);
      if (std::max(first, last) < kMaxInt / 2 && std::min(first, last) > -kMaxInt / 2) {
        for (i64 i = 0, step = (last - first) / (length - 1); i < length; ++i) {
          values[i] = first + i * step;
        }
        return array;
      }
    }
    for (i64 i = 0; i < length; ++i) {
      values[i] = integer(argument, list[i]);
    }
    return array;
  }

  // One object is one table wherever it is used, so equal sizes are known to be equal.
  i64 add_table(nb::handle object, mx::array array, TableRequest form) {
    for (size_t t = 0; t < call_.tables.size(); ++t) {
      if ((sources_[t].is(object) || call_.tables[t].id() == array.id()) &&
          request_.tables[t] == form) {
        return t;
      }
    }
    sources_.push_back(nb::borrow(object));
    call_.tables.push_back(std::move(array));
    request_.tables.push_back(form);
    return call_.tables.size() - 1;
  }

  Call& call_;
  Request& request_;
  mx::SmallVector<nb::object, 4> sources_;
};

}  // namespace

std::string quoted(nb::handle object) {
  const nb::str full = nb::repr(object);
  return nb::len(full) > 60 ? text(nb::str(full[nb::slice(57)]).c_str(), "...")
                            : full.c_str();
}

void parse_regions(Call& call, const RegionArguments& dst, int dst_rank,
                   const RegionArguments& src, int src_rank) {
  Request& request = call.request;
  Parser parser(call);
  auto parse = [&](const char* prefix, Part part, nb::handle object) {
    Argument argument{prefix, part};
    parser.parse(argument, object);
    return argument;
  };
  auto fill_side = [&](SideRequest& side, const Argument& origin,
                       const RegionArguments& given, int rank, const char* name) {
    if (given.origin.is_none() && given.shape.is_none() && given.step.is_none()) {
      return;
    }
    side.axes.resize(rank);
    parser.assign(origin, side.axes, name);
    for (auto [part, object] :
         {std::pair(kShape, given.shape), std::pair(kStep, given.step)}) {
      if (!object.is_none()) {
        parser.assign(parse(origin.prefix, part, object), side.axes, name);
      }
    }
  };

  const Argument src_origin = parse(request.read ? "" : "src_", kOrigin, src.origin);
  request.stack =
      request.batch && !request.read && src_rank > 0 && !src_origin.per_region;
  fill_side(request.src, src_origin, src, src_rank - request.stack,
            request.stack ? "each item of the stack src" : "src");
  if (!request.read) {
    fill_side(request.dst, parse("dst_", kOrigin, dst.origin), dst, dst_rank, "dst");
  }
}

}  // namespace tcopy
