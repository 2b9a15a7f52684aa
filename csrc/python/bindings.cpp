// The module mlx_tcopy._core. Its types are in mlx_tcopy/_core.pyi.

#include <mlx/utils.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "cpu/kernels/isa.h"
#include "cpu/system/threads.h"
#include "gpu/script.h"
#include "ops/primitive.h"
#include "python/calls.h"
#include "python/raising.h"

namespace tcopy {
namespace {

namespace nb = nanobind;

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
    least_bytes_to_plan = tiny ? 0 : kLeastBytesToPlan;
    gpu::limits = tiny ? gpu::kTinyLimits : gpu::Limits();
  });
}

}  // namespace
}  // namespace tcopy

NB_MODULE(_core, m) {
  using namespace tcopy;
  m.def("cuda_launches", cuda_launches);
  m.def("is_readable", is_readable);
  bind_calls(m);
  bind_errors(m);
  bind_views(m);
  bind_settings(m);
}
