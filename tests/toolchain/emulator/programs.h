// All of our kernels. our_kernels.cpp includes this once for each width of Index.

#include "gpu/kernels/element.h"
#include "gpu/kernels/items.h"
#include "gpu/kernels/records.h"

// These use those above.
#include "gpu/kernels/axes.h"
#include "gpu/kernels/locate.h"
#include "gpu/kernels/rows.h"
#include "gpu/kernels/scan.h"
#include "gpu/kernels/tiles.h"

Kernel find(std::string_view function, Defines defines) {
  return function == "locate"       ? wrap(locate, defines)
         : function == "scan"       ? wrap(scan, defines)
         : function == "copy_rows"  ? wrap(copy_rows, defines)
         : function == "copy_tiles" ? wrap(copy_tiles, defines)
                                    : wrap(copy_axes, defines);
}
