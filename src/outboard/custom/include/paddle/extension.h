// Outboard's implementation of Paddle's API for custom CPU operators.
// docs/custom-operators.md lists what it offers.
#pragma once

// Paddle's header brings in much of the standard library, and many operators rely on that.
// Without the first two, `abs(0.5f)` would call the function for integers.
#include <math.h>
#include <stdlib.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cfloat>
#include <cinttypes>
#include <climits>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <limits>

// These take long to compile, so custom/toolchain.py adds them only if a source fails without.
#ifdef OUTBOARD_ALL_HEADERS
#include <unistd.h>

#include <any>
#include <atomic>
#include <chrono>
#include <complex>
#include <deque>
#include <forward_list>
#include <functional>
#include <iterator>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <typeindex>
#include <unordered_map>
#include <unordered_set>
#include <valarray>
#include <variant>
#endif

#include "outboard/checks.h"
#include "outboard/dtypes.h"
#include "outboard/entry_points.h"
#include "outboard/functions.h"
#include "outboard/registry.h"
#include "outboard/tensor.h"

#ifdef OUTBOARD_ALL_HEADERS
#include "outboard/more_functions.h"
#endif
