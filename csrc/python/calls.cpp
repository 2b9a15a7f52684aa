#include "python/calls.h"

#include <mlx/ops.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>

#include "ops/primitive.h"
#include "python/arguments.h"
#include "python/index.h"
#include "python/raising.h"

namespace tcopy {
namespace {

// One array of an operand. Python passes an mx.array, a pair (array, layout) for a
// view, or a list of such pairs for a quantized view. A list of items comes apart.
struct Plane {
  Plane(nb::handle operand, size_t index) {
    if (operand.is_none()) {
      return;
    }
    if (PyList_Check(operand.ptr())) {
      operand = PyList_GET_ITEM(operand.ptr(), index);
    }
    if (PyTuple_Check(operand.ptr())) {
      view = nb::inst_ptr<View>(PyTuple_GET_ITEM(operand.ptr(), 1));
      operand = PyTuple_GET_ITEM(operand.ptr(), 0);
    }
    array = nb::inst_ptr<mx::array>(operand);
  }

  // Returns the side's rank.
  int describe(const char* function, SideRequest& side) const {
    if (view) {
      side.view = *view;
    }
    check_rank(function, *array);
    return side.view.rank(array->ndim());
  }

  std::optional<mx::array> get() const {
    return array ? std::optional(*array) : std::nullopt;
  }

  const mx::array* array = nullptr;  // null for a list
  const View* view = nullptr;
};

// The result of `operation(call, plane number)`, or a tuple of those of all planes.
template <typename Operation>
nb::object each_plane(Call call, nb::handle operand, Operation operation) {
  if (!PyList_Check(operand.ptr())) {
    return nb::cast(operation(std::move(call), 0));
  }
  nb::list results;
  for (size_t i = 0; i < nb::len(operand); ++i) {
    results.append(operation(call, i));
  }
  return nb::tuple(results);
}

mx::Stream stream_of(nb::handle stream) {
  mx::StreamOrDevice place;
  if (!stream.is_none() && !nb::try_cast(stream, place)) {
    refuse<TypeError>("mlx_tcopy", "stream must be an mx.Stream or an mx.Device, not ",
                      quoted(stream), ".");
  }
  const mx::Stream found = mx::to_stream(place);
  if (backend_of(found).is_gpu()) {
    raise_earlier();
  }
  return found;
}

Transform transform_of(const char* function, nb::handle transform) {
  if (transform.is_none()) {
    return nullptr;
  }
  if (!PyCallable_Check(transform.ptr())) {
    refuse<TypeError>(function, "transform must be a function, not ",
                      nb::inst_name(transform).c_str(), ".");
  }
  return [transform, function](const mx::array& region, bool resized) {
    nb::object result;
    try {
      result = transform(region);
    } catch (nb::python_error& error) {
      if (!resized || !error.matches(PyExc_ValueError)) {
        throw;
      }
      const std::string message =
          text("[", function, "] transform failed on an input of shape ",
               to_dims(region.shape()),
               ". That is not the regions' shape where their sizes are arrays, or far "
               "larger than what is kept. An array that varies by position must fit "
               "it; or apply the function to src before the copy.");
      nb::raise_from(error, PyExc_ValueError, "%s", message.c_str());
    }
    if (!nb::isinstance<mx::array>(result)) {
      refuse<TypeError>(function, "transform must return an mx.array, not ",
                        nb::inst_name(result).c_str(), ".");
    }
    return nb::cast<mx::array>(result);
  };
}

bool flag(const char* function, const char* name, nb::handle value) {
  // NumPy's bool is named "numpy.bool" or "numpy.bool_".
  if (!PyBool_Check(value.ptr()) &&
      !std::string_view(Py_TYPE(value.ptr())->tp_name).starts_with("numpy.bool")) {
    refuse<TypeError>(function, name, " must be True or False, not ", quoted(value),
                      ".");
  }
  return bool(nb::bool_(value));
}

// Returns the rank of src, which for a list is that of the stack that it stands for.
int describe_source(Call& call, nb::handle src, nb::handle items) {
  const char* function = call.request.function;
  if (items.is_none()) {
    return Plane(src, 0).describe(function, call.request.src);
  }
  call.request.list = true;
  call.items.reserve(nb::len(items));
  for (nb::handle item : items) {
    const i64 number = call.items.size();
    if (!nb::isinstance<mx::array>(item)) {
      refuse<TypeError>(function,
                        "The items of a list src must be MLX arrays, but item ", number,
                        " is ", nb::inst_name(item).c_str(), ".");
    }
    const mx::array &array = call.items.emplace_back(*nb::inst_ptr<mx::array>(item)),
                    &first = call.items[0];
    if (array.ndim() != first.ndim()) {
      refuse(function, "The items of a list src must have one rank, but item 0 has ",
             i64(first.ndim()), " axes and item ", number, " has ", i64(array.ndim()),
             ".");
    }
    if (array.dtype() != first.dtype()) {
      refuse(function, "The items of a list src must have one dtype, but item 0 is ",
             kTypeNames[type_of(first.dtype())], " and item ", number, " is ",
             kTypeNames[type_of(array.dtype())], ".");
    }
  }
  if (call.items.empty()) {
    refuse(function, "src is an empty list, so the result has no rank or dtype.");
  }
  check_rank(function, call.items[0], -1);
  return call.items[0].ndim() + 1;
}

nb::object write_planes(Call call, nb::handle dst, nb::handle src, nb::handle guard,
                        nb::handle transform, nb::handle inplace, nb::handle stream) {
  const char* function = call.request.function;
  if (!guard.is_none()) {
    call.request.guard = {.number = std::ssize(call.tables), .kind = Value::kTable};
    call.request.tables.emplace_back();
    call.tables.push_back(nb::cast<mx::array>(guard));
  }
  const mx::Stream place = stream_of(stream);
  return each_plane(std::move(call), dst, [&](Call own, size_t i) {
    const Plane target(dst, i), source(src, i);
    if (i > 0) {
      target.describe(function, own.request.dst);
      source.describe(function, own.request.src);
    }
    return copy_regions(std::move(own), *target.array, source.get(),
                        transform_of(function, transform),
                        flag(function, "inplace", inplace), place);
  });
}

nb::object read_planes(Call call, nb::handle src, std::optional<mx::Dtype> dtype,
                       const std::optional<mx::array>& fill, nb::handle stream) {
  const mx::Stream place = stream_of(stream);
  return each_plane(std::move(call), src, [&](Call own, size_t i) {
    const Plane source(src, i);
    if (i > 0) {
      source.describe(own.request.function, own.request.src);
    }
    return read_regions(std::move(own), source.get(), dtype, fill, place);
  });
}

nb::object copy(bool batch, nb::handle dst, nb::handle src, nb::handle items,
                nb::handle guard, nb::handle dst_origin, nb::handle dst_shape,
                nb::handle dst_step, nb::handle src_origin, nb::handle src_shape,
                nb::handle src_step, nb::handle transform, nb::handle accumulate,
                nb::handle bounds, nb::handle dst_bounds, nb::handle src_bounds,
                nb::handle inplace, nb::handle stream) {
  const char* function = batch ? "copy_slices" : "copy_slice";
  Call call;
  Request& request = call.request;
  request.function = function;
  request.batch = batch;
  request.accumulates = flag(function, "accumulate", accumulate);
  if (!PyUnicode_Check(bounds.ptr()) && is_abstract(bounds, "Mapping")) {
    refuse(function,
           "bounds is one mode for both sides, whose axes may differ. Give a "
           "dict as src_bounds or dst_bounds.");
  }
  auto side = [&](nb::handle origin, nb::handle shape, nb::handle step, nb::handle own,
                  const char* prefix) {
    return RegionArguments{origin, shape, step, own.is_none() ? bounds : own,
                           own.is_none() ? "" : prefix};
  };
  RegionArguments source = side(src_origin, src_shape, src_step, src_bounds, "src_");
  const int dst_rank = Plane(dst, 0).describe(function, request.dst);
  // An empty list has no axes to name, so it is a stack of no fills.
  nb::object nothing;
  if (!items.is_none() && nb::len(items) == 0) {
    src = nothing = nb::cast(mx::array(static_cast<const bool*>(nullptr), {0}));
    items = nb::handle(Py_None);
    source = {items, items, items, bounds};
  }
  const int src_rank = describe_source(call, src, items);
  request.fill = src_rank == 0 || nothing;
  parse_regions(call, side(dst_origin, dst_shape, dst_step, dst_bounds, "dst_"),
                dst_rank, source, src_rank);
  return write_planes(std::move(call), dst, src, guard, transform, inplace, stream);
}

nb::object read(bool batch, nb::handle src, nb::handle items, nb::handle origin,
                nb::handle shape, nb::handle step, std::optional<mx::Dtype> dtype,
                nb::handle bounds, const std::optional<mx::array>& fill,
                nb::handle stream) {
  Call call;
  call.request.function = batch ? "read_slices" : "read_slice";
  call.request.read = true;
  call.request.batch = batch;
  parse_regions(call, {}, 0, {origin, shape, step, bounds},
                describe_source(call, src, items));
  return read_planes(std::move(call), src, dtype, fill, stream);
}

nb::object set(nb::handle x, nb::handle value, nb::handle guard, nb::handle index,
               bool adds, nb::handle bounds, nb::handle inplace, nb::handle stream) {
  Call call;
  Request& request = call.request;
  request.function = adds ? "at.add" : "at.set";
  request.accumulates = adds;
  Plane(value, 0).describe(request.function, request.src);
  parse_index(call, request.dst, Plane(x, 0).describe(request.function, request.dst),
              index, bounds);
  return write_planes(std::move(call), x, value, guard, nb::handle(Py_None), inplace,
                      stream);
}

nb::object get(nb::handle x, nb::handle index, std::optional<mx::Dtype> dtype,
               nb::handle bounds, const std::optional<mx::array>& fill,
               nb::handle stream) {
  Call call;
  Request& request = call.request;
  request.function = "at.get";
  request.read = true;
  parse_index(call, request.src, Plane(x, 0).describe(request.function, request.src),
              index, bounds);
  return read_planes(std::move(call), x, dtype, fill, stream);
}

}  // namespace

void bind_calls(nb::module_& m) {
  const auto any = nb::arg().none();
  m.def("copy", copy, nb::arg(), any, any, any, any, any, any, any, any, any, any, any,
        any, any, any, any, any, any);
  m.def("read", read, nb::arg(), any, any, any, any, any, any, any, any, any);
  m.def("set", set, any, any, any, any, nb::arg(), any, any, any);
  m.def("get", get, any, any, any, any, any, any);
  nb::class_<SpanObject>(m, "Span")
      .def(nb::init<nb::object, nb::object, nb::object, nb::object>(), any, any, any,
           any)
      .def("__repr__", [](const SpanObject& span) {
        return nb::str("span({!r}, {!r}, {!r}, pad_to={!r})")
            .format(span.start, span.size, span.step, span.pad_to);
      });
}

}  // namespace tcopy
