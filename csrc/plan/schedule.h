// Makes every choice that is the same on all devices.
#pragma once

#include "plan/task.h"

namespace tcopy {

// `copy` is the operation's. Throws where `inplace` cannot be honoured.
Job schedule(const Task& task, Copy copy);

}  // namespace tcopy
