// Copies a program out of the tuples of program/nodes.py.
#pragma once

#include <nanobind/nanobind.h>

#include "parser/program.hpp"

namespace maskwright {

// Throws `std::invalid_argument` for anything of the wrong shape. `Program::prepare` checks the
// rest.
Program load_program(nanobind::handle nodes, nanobind::handle root);

// `code` is a `Regular.code`. Its texts' automata are built on first use, without the GIL.
Code load_code(nanobind::handle code);

std::string_view bytes_view(nanobind::handle bytes);

}  // namespace maskwright
