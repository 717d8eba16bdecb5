#pragma once

#include <nanobind/nanobind.h>

namespace maskwright {

// Adds `apply_bitmask`, `InstructionSet` and `instruction_sets` to the module.
void bind_apply(nanobind::module_& module);

}  // namespace maskwright
