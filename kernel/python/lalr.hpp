#pragma once

#include <nanobind/nanobind.h>

namespace maskwright {

void bind_lalr(nanobind::module_& module);

}  // namespace maskwright
