#include "python/index.h"

#include <utility>

namespace tcopy {
namespace {

constexpr Name kIndex{"", "The index"};

class IndexParser {
 public:
  IndexParser(Call& call, SideRequest& side, int rank, nb::handle bounds)
      : request_(call.request), values_(call), axes_(side.axes) {
    axes_.resize(rank);
    clips_ = parse_bounds(values_, {"", "bounds"}, bounds, rank, "x", axes_);
  }

  void run(std::span<PyObject* const> entries) {
    const i64 rank = axes_.size(), ellipses = std::ranges::count(entries, Py_Ellipsis);
    const i64 added = std::ranges::count(entries, Py_None);
    const i64 taken = std::ssize(entries) - ellipses - added;
    if (ellipses > 1 || taken > rank || added > kMaxRank) {
      values_.fail<std::out_of_range>(
          kIndex, ellipses > 1 ? " has more than one ellipsis."
                  : taken > rank
                      ? text(" has too many entries: ", taken, ", but x has ", rank,
                             rank == 1 ? " axis." : " axes.")
                      : text(" adds more than ", kMaxRank, " axes."));
    }
    // As in NumPy, the array axes stand where their entries do if those are neighbours.
    // Integers count among them.
    int place = -1;
    bool was_advanced = false;
    for (nb::handle entry : entries) {
      bool is_advanced = false;
      if (entry.is_none()) {
        request_.result_axes.push_back(kNewAxis);
      } else if (entry.ptr() == Py_Ellipsis) {
        keep_whole(rank - taken);
      } else if (PySlice_Check(entry.ptr())) {
        add_slice(*reinterpret_cast<PySliceObject*>(entry.ptr()));
      } else if (!PyLong_Check(entry.ptr()) && nb::isinstance<SpanObject>(entry)) {
        add_span(*nb::inst_ptr<SpanObject>(entry));
      } else {
        add_positions(entry);
        place = was_advanced ? place : place < 0 ? request_.result_axes.size() : 0;
        is_advanced = true;
      }
      was_advanced = is_advanced;
    }
    keep_whole(rank - next_);
    auto& result = request_.result_axes;
    result.push_back(kArrayAxes);
    std::rotate(result.begin() + (has_long_span_ ? 0 : std::max(place, 0)),
                result.end() - 1, result.end());
  }

 private:
  AxisRequest& kept_axis() {
    request_.result_axes.push_back(next_);
    return axes_[next_++];
  }

  void keep_whole(int count) {
    while (count-- > 0) {
      kept_axis();
    }
  }

  void add_slice(const PySliceObject& slice) {
    AxisRequest& axis = kept_axis();
    if (slice.start == Py_None && slice.stop == Py_None && slice.step == Py_None) {
      return;
    }
    auto bound = [&](nb::handle given, i64 otherwise) {
      return given.is_none()
                 ? otherwise
                 : std::max(values_.integer(kIndex, given, "slice bound"), -kMaxInt);
    };
    const i64 step = bound(slice.step, 1);
    set_step(axis, {step});
    axis.origin = {bound(slice.start, step > 0 ? 0 : kMaxInt)};
    axis.size = {bound(slice.stop, step > 0 ? kMaxInt : -kMaxInt)};
    axis.kind = AxisRequest::kSlice;
    values_.huge.reset();
  }

  void add_span(const SpanObject& span) {
    AxisRequest& axis = kept_axis();
    int rank = 0;
    axis.origin = value_of({"A span's ", "start"}, span.start, axis, clips_, rank);
    axis.size = value_of({"A span's ", "size"}, span.size, axis, clips_, rank);
    set_step(axis, value_of({"A span's ", "step"}, span.step, axis, true, rank));
    has_long_span_ |= rank > 0;
    constexpr Name kPad{"A span's ", "pad_to"};
    if (!span.pad_to.is_none()) {
      axis.pad_to = values_.integer(kPad, span.pad_to, "value");
      if (axis.pad_to < 0 || axis.pad_to > kMaxInt32) {
        values_.fail(kPad, " must be from 0 to ", kMaxInt32, ", not ",
                     quoted(span.pad_to), ".");
      }
    } else if (request_.read && axis.size->varies()) {
      values_.fail(kPad, " is needed on axis ", next_ - 1,
                   ", because its size is an array and the result needs a length.");
    }
  }

  // An integer or an array. NumPy's 0-d arrays are arrays, and its scalars integers.
  void add_positions(nb::handle entry) {
    AxisRequest& axis = axes_[next_++];
    int rank = 0;
    axis.origin = value_of(kIndex, entry, axis, clips_, rank);
    axis.size = {1};
    if (!axis.origin->varies() &&
        (PyLong_Check(entry.ptr()) || !PySequence_Check(entry.ptr()) ||
         !nb::hasattr(entry, "__len__"))) {
      axis.kind = AxisRequest::kInteger;
    }
  }

  void set_step(AxisRequest& axis, Value step) const {
    if ((axis.step = step).is(0)) {
      values_.fail(kIndex, " has a step of 0 on axis ", next_ - 1,
                   ", but steps must not be zero.");
    }
  }

  Value value_of(Name name, nb::handle object, const AxisRequest& axis,
                 bool may_saturate, int& rank) {
    Value value;
    if (has_many(object)) {
      mx::array array = values_.array(name, object);
      rank = std::max<int>(rank, array.ndim());
      value = values_.table(object, std::move(array), {});
    } else {
      value = {values_.integer(name, object)};
    }
    values_.refuse_huge(name, std::exchange(values_.huge, {}), axis.boundary,
                        may_saturate);
    return value;
  }

  Request& request_;
  Values values_;
  std::vector<AxisRequest>& axes_;
  int next_ = 0;  // the axis that the next entry takes
  bool clips_ = false;
  bool has_long_span_ = false;  // one whose arrays have an axis
};

}  // namespace

void parse_index(Call& call, SideRequest& side, int rank, nb::handle index,
                 nb::handle bounds) {
  call.request.indexed = true;
  PyObject* const whole = index.ptr();
  IndexParser(call, side, rank, bounds)
      .run(PyTuple_Check(whole)
               ? std::span<PyObject* const>(PySequence_Fast_ITEMS(whole),
                                            PyTuple_GET_SIZE(whole))
               : std::span(&whole, 1));
}

}  // namespace tcopy
