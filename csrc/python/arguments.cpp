#include "python/arguments.h"

namespace tcopy {
namespace {

enum Part { kOrigin, kShape, kStep };

// One argument, before its axes are known.
struct Argument {
  struct Item {
    i64 axis;
    Value value;
    bool is_huge = false;
  };
  const char* prefix;
  Part part;
  Inline<Item, kMaxRank + 1> items{};
  i64 length = -1;  // of a sequence; -1 for a dict or None
  bool per_region = false;
  nb::object huge{};

  Name name() const {
    return {prefix, part == kOrigin ? "origin" : part == kShape ? "shape" : "step"};
  }
};

class Parser {
 public:
  explicit Parser(Call& call) : values(call), request_(call.request) {}

  Values values;
  bool clips = false;  // on any axis

  void parse(Argument& argument, nb::handle object) {
    if (object.is_none()) {
      return;
    }
    if (PyDict_Check(object.ptr())) {
      for (auto [key, entry] : nb::borrow<nb::dict>(object)) {
        add(argument, values.integer(argument.name(), key, "axis"), entry);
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
    for (auto [key, value, is_huge] : argument.items) {
      const int index = axis_of_key(values, argument.name(), key, rank, side, seen);
      AxisRequest& axis = axes[index];
      if (is_huge) {
        values.refuse_huge(argument.name(), argument.huge, axis.boundary,
                           clips || argument.part == kStep);
      }
      if (argument.part == kOrigin) {
        axis.origin = value;
        axis.named = argument.length < 0;
      } else if (argument.part == kShape) {
        axis.size = value;
      } else if ((axis.step = value).is(0)) {
        fail(argument, " is 0 on axis ", index, ", but steps must not be zero.");
      }
    }
  }

 private:
  template <typename Error = std::invalid_argument, typename... Parts>
  [[noreturn]] void fail(const Argument& argument, const Parts&... parts) const {
    values.fail<Error>(argument.name(), parts...);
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
    const i64 table = values
                          .table(object, std::move(array),
                                 {argument.per_region, int(argument.length)})
                          .number;
    for (int axis = 0; axis < argument.length && argument.length <= kMaxRank; ++axis) {
      argument.items.push_back({axis, {table, axis, Value::kTable}});
    }
  }

  void add(Argument& argument, i64 axis, nb::handle entry) {
    if (argument.items.size() > kMaxRank) {
      fail(argument, " names more than ", kMaxRank, " axes.");
    }
    if (!entry.is_none()) {
      const Value value = value_of(argument, entry);
      argument.items.push_back({axis, value, values.huge.is_valid()});
      if (values.huge) {
        argument.huge = std::move(values.huge);
      }
    }
  }

  Value value_of(Argument& argument, nb::handle entry) {
    if (!has_many(entry)) {
      return {values.integer(argument.name(), entry)};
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
    return values.table(entry, std::move(array), form);
  }

  mx::array table_array(const Argument& argument, nb::handle object) {
    if (argument.part == kShape && request_.read) {
      fail<TypeError>(
          argument,
          " takes host integers, the same for all regions, because it sets the "
          "result's shape. Read ragged regions with tc.span(starts, sizes, "
          "pad_to=length), or copy them with copy_slices.");
    }
    return values.array(argument.name(), object);
  }

  Request& request_;
};

}  // namespace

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
  request.stack = request.list || (request.batch && !request.read && src_rank > 0 &&
                                   !src_origin.per_region);
  src_rank -= request.stack;
  const char* src_name = request.list    ? "each item of src"
                         : request.stack ? "each item of the stack src"
                                         : "src";
  auto set_bounds = [&](SideRequest& side, const RegionArguments& given, int rank,
                        const char* name) {
    parser.clips |= parse_bounds(parser.values, {given.bounds_prefix, "bounds"},
                                 given.bounds, rank, name, side.axes);
  };
  set_bounds(request.src, src, src_rank, src_name);
  if (!request.read) {
    set_bounds(request.dst, dst, dst_rank, "dst");
  }
  fill_side(request.src, src_origin, src, src_rank, src_name);
  if (!request.read) {
    fill_side(request.dst, parse("dst_", kOrigin, dst.origin), dst, dst_rank, "dst");
  }
}

}  // namespace tcopy
