// A borrowed two-dimensional array of floats.
#pragma once

#include <cstddef>

namespace rpt {

struct Map {
    const float* data;
    int rows, columns;
    std::ptrdiff_t row_stride;  // In elements. Within a row they are adjacent.

    const float* row(int y) const { return data + y * row_stride; }
    bool contains(int x, int y) const { return x >= 0 && y >= 0 && x < columns && y < rows; }
};

}  // namespace rpt
