#pragma once

#include <nanobind/nanobind.h>

#include <memory>

namespace maskwright {

// Python objects hold these by pointer, so that the kernel never holds a Python object.
template <class T>
struct Shared {
  std::shared_ptr<T> value;
};

void bind_matchers(nanobind::module_& module);

}  // namespace maskwright
