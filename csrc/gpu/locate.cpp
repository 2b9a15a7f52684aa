#include "gpu/locate.h"

namespace tcopy::gpu {
namespace {

// One launch of `locate`: as many pairs as its parameters and buffers have room for.
class Round {
 public:
  explicit Round(const Locating& locating)
      : locating_(locating), copy_(locating.copy) {}

  // Returns whether there was room.
  bool add(const RecordPart& part) {
    if (params.pair_count == kRoundPairs || digits_ > kGpuDigits / 4) {
      return false;
    }
    const Pair& pair = copy_.pairs[part.pair];
    const size_t buffers = buffers_.size();
    params.pairs[params.pair_count] = {value_of(pair.size),
                                       edge_of(pair.src, part, part.src),
                                       edge_of(pair.dst, part, part.dst),
                                       pair.granule,
                                       pair.room,
                                       part.unit,
                                       part.pad,
                                       part.chunk,
                                       part.slot,
                                       part.pair};
    if (buffers_.size() > kRoundTables) {
      buffers_.resize(buffers);
      return false;
    }
    ++params.pair_count;
    return true;
  }

  // Every index must be bound, so those that go unused get the records.
  Launch launch() {
    const Memory records{locating_.record_buffer};
    std::vector<Argument> arguments{
        bytes_argument(0, &params),
        {1, Argument::kOutput, records},
        {2, Argument::kOutput, params.reports ? Memory{kFaultBuffer} : records}};
    buffers_.resize(kRoundTables, records.buffer);
    for (int buffer : buffers_) {
      arguments.push_back({int(arguments.size()), Argument::kInput, {buffer}});
    }
    return launch_of({Program::kLocate}, ceil_div(copy_.regions, kGroupThreads),
                     std::move(arguments));
  }

  LocateParams params{};

 private:
  GpuValue value_of(Value value) {
    if (value.kind == Value::kCounter) {
      const Axis counter =
          axis_of({{copy_.regions, 0}, {value.column, 1}, {value.number, 0}});
      return {0, add_digits(copy_, counter, params.digits, digits_), -1, kInt64};
    }
    if (!value.varies()) {
      return {value.number, {}, -1, kInt64};
    }
    const TableRef& table = locating_.tables[value.number];
    const i32 place =
        std::ranges::find(buffers_, table.memory.buffer) - buffers_.begin();
    if (place == std::ssize(buffers_)) {
      buffers_.push_back(table.memory.buffer);
    }
    return {table.memory.offset_bytes / size_of(table.type) +
                value.column * table.column_stride,
            add_digits(copy_, table.regions, params.digits, digits_), place,
            table.type};
  }

  GpuEdge edge_of(const Axis& axis, const RecordPart& part, Bend bend) {
    auto either = [&](Value each, i64 all) {
      return value_of(each.varies() ? each : Value{all});
    };
    const bool adds = part.adds_offsets && bend.slot < 0;
    return {value_of(axis.origin),
            either(axis.steps, axis.step),
            either(axis.extents, axis.extent),
            either(axis.strides, axis.stride / locating_.dynamic.word),
            adds ? add_digits(copy_, axis, params.digits, digits_) : Digits{},
            axis.boundary,
            axis.anchor,
            bend.slot,
            adds};
  }

  const Locating& locating_;
  const Copy& copy_;
  std::vector<int> buffers_;
  int digits_ = 0;
};

void add_scan(std::vector<Launch>& launches, int record_buffer,
              const Regions& regions) {
  const i64 groups = ceil_div(regions.count, kScanSpan);
  const i64 totals = regions.count * regions.record_words;
  const ScanParams levels[] = {{regions.count, kScanSpan, regions.record_words,
                                kRecordItems, kRecordStart, totals},
                               {groups, groups, 1, totals, totals, totals + groups}};
  for (const ScanParams& params : levels) {
    launches.push_back(launch_of(
        {Program::kScan}, ceil_div(params.count, params.span),
        {bytes_argument(0, &params), {1, Argument::kOutput, {record_buffer}}}));
  }
}

}  // namespace

void add_locate(std::vector<Launch>& launches, const Locating& locating,
                const Geometry& geometry) {
  std::vector<Round> rounds{Round(locating)};
  for (const RecordPart& part : geometry.parts) {
    if (!rounds.back().add(part)) {
      rounds.emplace_back(locating).add(part);
    }
  }
  // A later round may drop a region and so excuse its fault. Then all go twice.
  const int sweeps =
      rounds.size() > 1 && locating.reports && clips(locating.copy) ? 2 : 1;
  for (int sweep = 1; sweep <= sweeps; ++sweep) {
    for (Round& round : rounds) {
      LocateParams& params = round.params;
      params.regions = locating.copy.regions;
      params.record_words = geometry.regions.record_words;
      params.items = geometry.fixed_items;
      params.src_offset = locating.dynamic.src_offset;
      params.dst_offset = locating.dynamic.dst_offset;
      params.first_round = &round == &rounds[0];
      params.first_launch = params.first_round && sweep == 1;
      params.reports = locating.reports && sweep == sweeps;
      params.shape_rank = locating.dynamic.shape.size();
      std::ranges::copy(locating.dynamic.shape, params.shape);
      launches.push_back(round.launch());
    }
  }
  if (geometry.regions.scanned) {
    add_scan(launches, locating.record_buffer, geometry.regions);
  }
}

}  // namespace tcopy::gpu
