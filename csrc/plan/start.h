// Gives a new result the values that the copy will not write.
#pragma once

#include "plan/task.h"

namespace tcopy {

// `whole` would set all of it. `step` writes `written` elements, unless that is -1.
void start_result(const Task& task, Job& job, Step& step, Step whole, i64 written);

}  // namespace tcopy
