// The module mlx_tcopy._core. Its types are in mlx_tcopy/_core.pyi.

#include <mlx/utils.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "cpu/kernels.h"
#include "cpu/threads.h"
#include "plan/message.h"
#include "primitive.h"

namespace tcopy {
namespace {

Call begin_call(bool read, bool batch, nb::handle bounds) {
  Mailbox::of_this_thread()->throw_if_any();
  Call call;
  Request& request = *call.request;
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

int set_view(const char* function, SideRequest& side, const View* view,
             const mx::array& array) {
  if (view) {
    side.view = *view;
  }
  if (array.ndim() > kMaxRank) {
    shaped(function, array);  // raises
  }
  return side.view.rank(array.ndim());
}

mx::Stream stream_of(nb::handle stream) {
  mx::StreamOrDevice place;
  if (!stream.is_none() && !nb::try_cast(stream, place)) {
    throw nb::type_error(
        text("[mlx_tcopy] stream must be an mx.Stream or an mx.Device, not ",
             nb::repr(stream).c_str(), ".")
            .c_str());
  }
  return mx::to_stream(place);
}

mx::array copy(bool batch, const mx::array& dst, const View* dst_view,
               nb::handle dst_origin, nb::handle dst_shape, nb::handle dst_step,
               const mx::array& src, const View* src_view, nb::handle src_origin,
               nb::handle src_shape, nb::handle src_step, nb::handle transform,
               bool accumulate, nb::handle bounds, bool inplace, nb::handle stream,
               bool reports, const mx::array* veto) {
  Call call = begin_call(false, batch, bounds);
  Request& request = *call.request;
  call.reports = reports;
  int dst_rank = set_view(request.function, request.dst, dst_view, dst);
  int src_rank = set_view(request.function, request.src, src_view, src);
  request.fill = src_rank == 0;
  parse_regions(call, {dst_origin, dst_shape, dst_step}, dst_rank,
                {src_origin, src_shape, src_step}, src_rank);
  if (veto) {
    request.veto = {.number = std::ssize(call.tables), .kind = Value::kTable};
    request.tables.emplace_back();
    call.tables.push_back(*veto);
  }
  Transform function;
  if (!transform.is_none()) {
    function = [transform, name = request.function](const mx::array& region) {
      nb::object result = transform(region);
      if (!nb::isinstance<mx::array>(result)) {
        throw nb::type_error(text("[", name,
                                  "] transform must return an mx.array, not ",
                                  nb::inst_name(result).c_str(), ".")
                                 .c_str());
      }
      return nb::cast<mx::array>(result);
    };
  }
  return copy_regions(std::move(call), dst, src, function, accumulate, inplace,
                      stream_of(stream));
}

mx::array read(bool batch, const mx::array& src, const View* view, nb::handle origin,
               nb::handle shape, nb::handle step, mx::Dtype dtype, nb::handle bounds,
               nb::handle stream, bool reports) {
  Call call = begin_call(true, batch, bounds);
  call.reports = reports;
  int rank = set_view(call.request->function, call.request->src, view, src);
  parse_regions(call, {}, 0, {origin, shape, step}, rank);
  return read_regions(std::move(call), src, dtype, stream_of(stream));
}

// Checks a view against its array, and gives its logical shape if it has one.
std::optional<std::vector<i64>> view_shape(const View& view, const mx::array& array) {
  if (std::max({view.shape.value_or(std::vector<i64>()).size(),
                view.strides.value_or(std::vector<i64>()).size(), view.tiling.size()}) >
      kMaxRank) {
    refuse("View", "A view has at most ", kMaxRank, " axes.");
  }
  std::vector<i64> shape;
  for (const Axis& axis : lay_out("View", view, shaped("View", array), 0).axes) {
    shape.push_back(axis.extent);
  }
  return view.has_extent() ? std::optional(shape) : std::nullopt;
}

void check() {
  const auto& mailbox = Mailbox::of_this_thread();
  {
    nb::gil_scoped_release unlocked;
    mailbox->wait();
  }
  mailbox->throw_if_any();
}

// MLX shares nanobind's state with this module, so this serves mx.eval too.
void translate_recorded(const std::exception_ptr& pointer, void*) {
  try {
    std::rethrow_exception(pointer);
  } catch (const RecordedError& error) {
    Complaint complaint = error.mailbox->take().value_or(
        Complaint{error.what(), Complaint::kOutOfBounds});
    PyObject* types[] = {PyExc_IndexError, PyExc_ValueError, PyExc_RuntimeError};
    PyErr_SetString(types[complaint.kind], complaint.message.c_str());
  }
}

void bind_views(nb::module_& m) {
  nb::class_<View>(m, "Layout")
      .def_static("strided",
                  [](std::optional<std::vector<i64>> shape,
                     std::optional<std::vector<i64>> strides, i64 offset,
                     std::optional<mx::Dtype> dtype, std::vector<i64> tiling) {
                    return View{View::kStrided,
                                std::move(shape),
                                std::move(strides),
                                offset,
                                dtype ? std::optional(type_of(*dtype)) : std::nullopt,
                                std::move(tiling)};
                  })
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
    cpu::thresholds() = tiny ? cpu::kTinyThresholds : cpu::Thresholds();
  });
}

}  // namespace
}  // namespace tcopy

NB_MODULE(_core, m) {
  using namespace tcopy;
  nb::register_exception_translator(translate_recorded);
  auto optional = nb::arg().none();
  auto needed = nb::arg();
  m.def("copy", tcopy::copy, needed, needed, optional, optional, optional, optional,
        needed, optional, optional, optional, optional, optional, needed, optional,
        needed, optional, needed, optional);
  m.def("read", tcopy::read, needed, needed, optional, optional, optional, optional,
        needed, optional, optional, needed);
  m.def("check", check);
  m.def("take_all_mail", take_all_mail, nb::call_guard<nb::gil_scoped_release>());
  m.def("is_readable", [](const mx::array& array) {
    return array.is_available() && is_in_host_memory(array);
  });
  bind_views(m);
  bind_settings(m);
}
