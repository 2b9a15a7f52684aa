// What metal-cpp needs of this header, which zig's macOS headers lack.
#pragma once

typedef struct __IOSurface* IOSurfaceRef;
