// Exclusive prefix sums within each group's span of entries, and each span's total. A
// second launch of one group scans the totals.

TC_KERNEL_WITH_BARRIERS(scan)(TC_PARAMS(ScanParams) p TC_BUFFER(0),
                              TC_DEVICE i64* words TC_BUFFER(1) TC_POSITION) {
  TC_SHARED(i64, sums, kGroupThreads);
  i64 share = (p.span + kGroupThreads - 1) / kGroupThreads;
  i64 begin = i64(TC_GROUP) * p.span + i64(TC_LANE) * share;
  i64 end = begin + share < p.count ? begin + share : p.count;
  i64 own = 0;
  for (i64 i = begin; i < end; ++i) {
    own += words[p.read_at + i * p.stride];
  }
  sums[TC_LANE] = own;
  TC_BARRIER;
  for (u32 distance = 1; distance < kGroupThreads; distance *= 2) {
    i64 earlier = TC_LANE >= distance ? sums[TC_LANE - distance] : 0;
    TC_BARRIER;
    sums[TC_LANE] += earlier;
    TC_BARRIER;
  }
  i64 total = sums[TC_LANE] - own;
  for (i64 i = begin; i < end; ++i) {
    i64 entry = words[p.read_at + i * p.stride];
    words[p.write_at + i * p.stride] = total;
    total += entry;
  }
  if (TC_LANE == kGroupThreads - 1) {
    words[p.totals_at + TC_GROUP] = total;
  }
}
