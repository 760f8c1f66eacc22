// The outer boundary of a region of a map, with sub-pixel accuracy.
#pragma once

#include "geometry.h"
#include "map.h"

namespace rpt {

// Walks clockwise round the 8-connected region whose first pixel in raster order is (x, y),
// and gives the points of marching squares: one between each pixel and each of its four
// neighbours that is outside. Holes are never visited.
//
// `is_inside(value)` defines the region. `crossing(inner, outer)` is the fraction of the
// way from one pixel's centre to the next at which the boundary lies. Where the region
// meets the edge of the map, the edge is the boundary.
template <class IsInside, class Crossing>
void trace(const Map& map, int x, int y, IsInside is_inside, Crossing crossing, Polygon& out) {
    const auto inside = [&](int column, int row) {
        return map.contains(column, row) && is_inside(map.row(row)[column]);
    };
    const int first_x = x, first_y = y;
    int out_x = 0, out_y = -1;  // From the current pixel to its neighbour outside.
    out.clear();
    do {
        const double t = map.contains(x + out_x, y + out_y)
                             ? crossing(map.row(y)[x], map.row(y + out_y)[x + out_x])
                             : 0.5;
        out.push_back({x + 0.5 + t * out_x, y + 0.5 + t * out_y});

        const int step_x = -out_y, step_y = out_x;
        if (inside(x + step_x + out_x, y + step_y + out_y)) {
            x += step_x + out_x;
            y += step_y + out_y;
            out_x = -step_x;
            out_y = -step_y;
        } else if (inside(x + step_x, y + step_y)) {
            x += step_x;
            y += step_y;
        } else {
            out_x = step_x;
            out_y = step_y;
        }
    } while (x != first_x || y != first_y || out_y != -1);
}

}  // namespace rpt
