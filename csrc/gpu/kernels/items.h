// A list's items are separate buffers, so a kernel takes kLaunchItems of them: `src`
// and these. Metal has 31 places for buffers.

#if defined(TC_ONE_SOURCE)
#define TC_ITEMS
#define TC_SOURCE(regions, region) src
#else
#define TC_ITEM(n, index) , TC_DEVICE const u8* item##n TC_BUFFER(index)
// clang-format off
#define TC_ITEMS \
  TC_ITEM(1, 5) TC_ITEM(2, 6) TC_ITEM(3, 7) TC_ITEM(4, 8) TC_ITEM(5, 9) \
  TC_ITEM(6, 10) TC_ITEM(7, 11) TC_ITEM(8, 12) TC_ITEM(9, 13) TC_ITEM(10, 14) \
  TC_ITEM(11, 15) TC_ITEM(12, 16) TC_ITEM(13, 17) TC_ITEM(14, 18) TC_ITEM(15, 19) \
  TC_ITEM(16, 20) TC_ITEM(17, 21) TC_ITEM(18, 22) TC_ITEM(19, 23) TC_ITEM(20, 24) \
  TC_ITEM(21, 25) TC_ITEM(22, 26) TC_ITEM(23, 27)
// clang-format on
#define TC_PICK(n, a, b, c, d) ((n) & 2 ? ((n) & 1 ? d : c) : ((n) & 1 ? b : a))
#define TC_PICK8(n, a, b, c, d, e, f, g, h) \
  ((n) & 4 ? TC_PICK(n, e, f, g, h) : TC_PICK(n, a, b, c, d))
#define TC_PICK24(n)                                                                 \
  ((n) & 16                                                                          \
       ? TC_PICK8(n, item16, item17, item18, item19, item20, item21, item22, item23) \
   : (n) & 8                                                                         \
       ? TC_PICK8(n, item8, item9, item10, item11, item12, item13, item14, item15)   \
       : TC_PICK8(n, src, item1, item2, item3, item4, item5, item6, item7))
#define TC_SOURCE(regions, region)                                                 \
  (TC_LISTS ? TC_PICK24(u32(region) % (regions).item_count - (regions).first_item) \
            : src)
#endif
