// Outboard's implementation of Paddle's API for custom CPU operators.
// docs/custom-operators.md lists what it offers.
#pragma once

// Paddle's header includes these, and many operators rely on that.
#include <algorithm>
#include <array>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "outboard/checks.h"
#include "outboard/dtypes.h"
#include "outboard/entry_points.h"
#include "outboard/functions.h"
#include "outboard/registry.h"
#include "outboard/tensor.h"
