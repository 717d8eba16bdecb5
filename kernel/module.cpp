// The Python module `maskwright._kernel`.
#include "apply/bindings.hpp"

NB_MODULE(_kernel, module) { maskwright::bind_apply(module); }
