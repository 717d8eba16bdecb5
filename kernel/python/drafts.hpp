#pragma once

#include <nanobind/nanobind.h>

namespace maskwright {

void bind_drafts(nanobind::module_& module);

}  // namespace maskwright
