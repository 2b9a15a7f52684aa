// Assembles a program's source from the kernel files, which are embedded as they are.

#include "gpu/program.h"

#include "plan/message.h"

#if defined(__APPLE__)
#define TC_CONSTANTS ".pushsection __TEXT,__const\n"
#else
#define TC_CONSTANTS ".pushsection .rodata\n"
#endif

#define TC_EMBED(name, path)                                                          \
  asm(TC_CONSTANTS "tcopy_" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection\n"); \
  extern "C" [[gnu::visibility("hidden")]] const char name[] asm("tcopy_" #name)

TC_EMBED(metal_text, "gpu/preludes/metal.h");
TC_EMBED(cuda_text, "gpu/preludes/cuda.h");
TC_EMBED(types_text, "plan/types.h");
TC_EMBED(fold_text, "plan/fold.h");
TC_EMBED(cut_text, "plan/cut.h");
TC_EMBED(params_text, "gpu/kernels/params.h");
TC_EMBED(element_text, "gpu/kernels/element.h");
TC_EMBED(records_text, "gpu/kernels/records.h");
TC_EMBED(items_text, "gpu/kernels/items.h");
TC_EMBED(locate_text, "gpu/kernels/locate.h");
TC_EMBED(scan_text, "gpu/kernels/scan.h");
TC_EMBED(rows_text, "gpu/kernels/rows.h");
TC_EMBED(tiles_text, "gpu/kernels/tiles.h");
TC_EMBED(axes_text, "gpu/kernels/axes.h");

namespace tcopy::gpu {

const char* Program::function() const {
  constexpr const char* names[] = {"locate", "scan", "copy_rows", "copy_tiles",
                                   "copy_axes"};
  return names[kernel];
}

std::string Program::name() const {
  return text("tcopy_", function(), "_", op.from, "_", op.to, "_", op.combine, access,
              fills, "_", lanes, "_", owner, "_", wide, bends, lists);
}

std::string Program::source(Api api) const {
  const char* kernels[] = {locate_text, scan_text, rows_text, tiles_text, axes_text};
  return text("#define TC_SRC (Type(", op.from, "))\n#define TC_DST (Type(", op.to,
              "))\n#define TC_COMBINE (Combine(", op.combine,
              "))\n#define TC_ACCESS (Access(", access, "))\n#define TC_FILLS ", fills,
              "\n#define TC_LANES ", lanes, "\n#define TC_OWNER (Owner(", owner,
              "))\n#define TC_BENDS ", bends, "\n#define TC_LISTS ", lists,
              lists ? "\n" : "\n#define TC_ONE_SOURCE\n",
              api == Api::kMetal ? metal_text : cuda_text, "typedef ",
              wide ? "u64" : "u32", " Index;\n", types_text, fold_text, cut_text,
              params_text, element_text, records_text, items_text, kernels[kernel]);
}

}  // namespace tcopy::gpu
