// What metal-cpp needs of this header, which zig's macOS headers lack.
#pragma once

#include <TargetConditionals.h>
#include <dispatch/dispatch.h>

typedef double CFTimeInterval;
typedef const struct __CFString* CFStringRef;
