// The module mlx_tcopy._core. Its types are in mlx_tcopy/_core.pyi.

#include <mlx/utils.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "cpu/kernels/isa.h"
#include "cpu/system/threads.h"
#include "gpu/script.h"
#include "ops/primitive.h"

#include "python/arguments.h"
#include "python/raising.h"

namespace tcopy {
namespace {

Call begin_call(bool read, bool batch, nb::handle bounds) {
  Call call;
  Request& request = call.request;
  request.function = read    ? (batch ? "read_slices" : "read_slice")
                     : batch ? "copy_slices"
                             : "copy_slice";
  request.read = read;
  request.batch = batch;
  auto is = [&](const char* word) {
    return PyUnicode_Check(bounds.ptr()) &&
           PyUnicode_CompareWithASCIIString(bounds.ptr(), word) == 0;
  };
  if (!is("raise") && !(request.clip = is("clip"))) {
    refuse(request.function, "bounds must be \"raise\" or \"clip\", not ",
           nb::repr(bounds).c_str(), ".");
  }
  return call;
}

// One array of an operand. Python passes an mx.array, a pair (array, layout) for a
// view, or a list of such pairs for a quantized view.
struct Plane {
  Plane(nb::handle operand, size_t index) {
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

  const mx::array* array;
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

nb::object copy(bool batch, nb::handle dst, nb::handle src, nb::handle guard,
                nb::handle dst_origin, nb::handle dst_shape, nb::handle dst_step,
                nb::handle src_origin, nb::handle src_shape, nb::handle src_step,
                nb::handle transform, nb::handle accumulate, nb::handle bounds,
                nb::handle inplace, nb::handle stream) {
  Call call = begin_call(false, batch, bounds);
  Request& request = call.request;
  const char* function = request.function;
  const int dst_rank = Plane(dst, 0).describe(function, request.dst);
  const int src_rank = Plane(src, 0).describe(function, request.src);
  request.fill = src_rank == 0;
  parse_regions(call, {dst_origin, dst_shape, dst_step}, dst_rank,
                {src_origin, src_shape, src_step}, src_rank);
  if (!guard.is_none()) {
    request.guard = {.number = std::ssize(call.tables), .kind = Value::kTable};
    request.tables.emplace_back();
    call.tables.push_back(nb::cast<mx::array>(guard));
  }
  const mx::Stream place = stream_of(stream);
  return each_plane(std::move(call), dst, [&](Call own, size_t i) {
    const Plane target(dst, i), source(src, i);
    if (i > 0) {
      target.describe(function, own.request.dst);
      source.describe(function, own.request.src);
    }
    return copy_regions(std::move(own), *target.array, *source.array,
                        transform_of(function, transform),
                        flag(function, "accumulate", accumulate),
                        flag(function, "inplace", inplace), place);
  });
}

nb::object read(bool batch, nb::handle src, nb::handle origin, nb::handle shape,
                nb::handle step, std::optional<mx::Dtype> dtype, nb::handle bounds,
                nb::handle stream) {
  Call call = begin_call(true, batch, bounds);
  const char* function = call.request.function;
  parse_regions(call, {}, 0, {origin, shape, step},
                Plane(src, 0).describe(function, call.request.src));
  const mx::Stream place = stream_of(stream);
  return each_plane(std::move(call), src, [&](Call own, size_t i) {
    const Plane source(src, i);
    if (i > 0) {
      source.describe(function, own.request.src);
    }
    return read_regions(std::move(own), *source.array, dtype, place);
  });
}

// Checks a view against its array, and gives its logical shape if it has one.
std::optional<std::vector<i64>> view_shape(const View& view, const mx::array& array) {
  if (std::max({view.shape.value_or(std::vector<i64>()).size(),
                view.strides.value_or(std::vector<i64>()).size(), view.tiling.size()}) >
      kMaxRank) {
    refuse("View", "A view has at most ", kMaxRank, " axes.");
  }
  check_rank("View", array);
  std::vector<i64> shape;
  for (const Axis& axis : lay_out("View", view, shaped(array), 0).axes) {
    shape.push_back(axis.extent);
  }
  return view.has_extent() ? std::optional(shape) : std::nullopt;
}

// For benchmarks/cuda: the tables, the temporaries' sizes and the launches of a lazy
// result whose inputs are evaluated. An argument is bytes, or a buffer and an offset.
nb::object cuda_launches(mx::array result) {
  static nb::handle found;
  auto record = [](Job job, Buffers& buffers, mx::Stream,
                   const std::shared_ptr<GpuWatch>&) {
    nb::list launches;
    for (const gpu::Launch& launch : gpu::script_for(job, gpu::Api::kCuda, true)) {
      nb::list arguments;
      for (const auto& [index, kind, memory, bytes] : launch.arguments) {
        arguments.append(kind == gpu::Argument::kBytes
                             ? nb::object(nb::bytes(bytes.data(), bytes.size()))
                             : nb::make_tuple(memory.buffer, memory.offset_bytes));
      }
      launches.append(nb::make_tuple(
          launch.program.source(gpu::Api::kCuda), launch.program.function(),
          launch.threads[0] / launch.group[0], launch.group[0], arguments));
    }
    found = nb::make_tuple(Buffers(buffers.end() - job.tables.size(), buffers.end()),
                           job.temporary_bytes, launches)
                .release();
  };
  evaluate_on(result, {cpu_backend().allocate, record, [](mx::Stream) {}});
  return nb::steal(found);
}

View strided_view(std::optional<std::vector<i64>> shape,
                  std::optional<std::vector<i64>> strides, i64 offset,
                  std::optional<mx::Dtype> dtype, std::vector<i64> tiling) {
  const auto type = dtype ? std::optional(type_of(*dtype)) : std::nullopt;
  return {View::kStrided, std::move(shape), std::move(strides), offset, type, tiling};
}

void bind_views(nb::module_& m) {
  nb::class_<View>(m, "View")
      .def_static("strided", strided_view)
      .def_static("packed",
                  [](int bits) { return View{.kind = View::kPacked, .bits = bits}; })
      .def_static("grouped",
                  [](i64 size, i64 width) {
                    return View{.kind = View::kGrouped,
                                .group_size = size,
                                .group_width = width};
                  })
      .def("shape_over", view_shape);
}

void bind_settings(nb::module_& m) {
  m.def("thread_count", cpu::thread_count);
  m.def("set_thread_count", cpu::set_thread_count);
  m.def("instruction_set", [] { return cpu::kernels().name; });
  m.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (const cpu::Kernels* table : cpu::supported_kernels()) {
      names.push_back(table->name);
    }
    return names;
  });
  m.def("use_instruction_set", cpu::use_kernels);
  m.def("use_tiny_thresholds", [](bool tiny) {
    cpu::thresholds = tiny ? cpu::kTinyThresholds : cpu::Thresholds();
    gpu::limits = tiny ? gpu::kTinyLimits : gpu::Limits();
  });
}

}  // namespace
}  // namespace tcopy

NB_MODULE(_core, m) {
  using namespace tcopy;
  const auto any = nb::arg().none();
  m.def("copy", tcopy::copy, nb::arg(), any, any, any, any, any, any, any, any, any,
        any, any, any, any, any);
  m.def("read", tcopy::read, nb::arg(), any, any, any, any, any, any, any);
  m.def("cuda_launches", cuda_launches);
  m.def("is_readable", is_readable);
  bind_errors(m);
  bind_views(m);
  bind_settings(m);
}
