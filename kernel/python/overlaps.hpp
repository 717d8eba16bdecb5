// The class `Overlaps` of the Python module.
#pragma once

#include <nanobind/nanobind.h>

namespace maskwright {

void bind_overlaps(nanobind::module_& module);

}  // namespace maskwright
