// Makes the masks that an output is likely to need before it needs them.
#pragma once

#include "matcher/step_lock.hpp"

namespace maskwright {

// Only the first call for a constraint does anything. It stops at a bound on its work.
void warm(Constraint& constraint);

}  // namespace maskwright
