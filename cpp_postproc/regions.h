// The connected regions of a probability map, and what can be measured on their pixels.
#pragma once

#include <vector>

#include "geometry.h"
#include "map.h"

namespace rpt {

struct Region {
    int x, y;  // The first pixel in raster order.
    bool is_one_row, is_one_column;
    double score;         // Mean probability.
    double log_distance;  // Mean of the finite values; NaN if there are none.

    // Whether the pixels are too few across to show a slope or a bend.
    bool is_bar() const { return is_one_row || is_one_column; }
};

// The 8-connected regions of `probability > threshold`, in raster order. One pixel of
// `log_distance`, which may be null, covers `factor` x `factor` pixels of `probability`.
std::vector<Region> find_regions(const Map& probability, float threshold,
                                 const Map* log_distance, int factor);

// The region's outer boundary, where the interpolated probability meets the threshold.
void trace_region(const Map& probability, float threshold, const Region& region, Polygon& out);

}  // namespace rpt
