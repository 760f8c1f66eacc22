// Unclipping: grows a polygon of any shape into exactly one polygon.
#pragma once

#include <vector>

#include "geometry.h"

namespace rpt {

// Draws the distance to the outline on a grid, and traces the level set from outside. Unlike
// an offset of the edges, this has no loops to untangle and cannot fall apart.
class Grower {
public:
    // The finest grid, in map pixels, and so the smallest distance that `grow` can take.
    static constexpr double kMinDistance = 0.5;

    void grow(const Polygon& outline, double distance, Polygon& out);

private:
    struct Patch {
        int left, top, right, bottom;  // Right and bottom are exclusive.
    };

    void draw_segment(Point a, Point b, double reach);

    // Squared distances, in cells. Only the patches along the outline are written and wiped,
    // so a region costs its perimeter and not the area of its bounding box.
    std::vector<float> field_;
    std::vector<Patch> patches_;
    int columns_ = 0;
};

}  // namespace rpt
