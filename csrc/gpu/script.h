// From the steps of a Job to launches.
#pragma once

#include "gpu/launch.h"

namespace tcopy::gpu {

// Adds its own temporaries to the job's. Only with `reports` is kFaultBuffer used.
std::vector<Launch> script_for(Job& job, Api api, bool reports);

}  // namespace tcopy::gpu
