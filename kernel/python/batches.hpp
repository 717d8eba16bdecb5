// Fills the rows of a whole batch in one call, without the GIL.
#pragma once

#include <nanobind/nanobind.h>

namespace maskwright {

void bind_batches(nanobind::module_& module);

}  // namespace maskwright
