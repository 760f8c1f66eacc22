// The connected regions of a probability map, and what can be measured on their pixels.
#pragma once

#include <cstddef>
#include <vector>

#include "geometry.h"
#include "map.h"

namespace rpt {

struct Region {
    float threshold;       // That it was found at.
    int x, y;              // The first pixel in raster order.
    int left, right, end;  // It lies in the columns [left, right) and the rows [y, end).
    double score;          // Mean probability.
    double log_distance;   // Mean of the finite values; NaN if there are none.

    int columns() const { return right - left; }
    int rows() const { return end - y; }

    // Whether the pixels are too few across to show a slope or a bend.
    bool is_bar() const { return rows() == 1 || columns() == 1; }
};

// Pixels [begin, end) of row y.
struct Run {
    int y, begin, end;
    size_t parent;  // An earlier run of the same region, or this one if it is the first.
};

// The 8-connected regions of `probability > threshold`.
class Regions {
public:
    // One pixel of `log_distance`, which may be null, covers `factor` x `factor` pixels of
    // `probability`. The regions at a `lower` threshold, if known, narrow the search.
    Regions(const Map& probability, float threshold, const Map* log_distance, int factor,
            const Regions* lower = nullptr);

    // In raster order.
    const std::vector<Region>& all() const { return regions_; }

    // Which of them holds a region that was found at a higher threshold.
    size_t around(const Region& inner) const;

private:
    std::vector<Run> runs_;
    std::vector<size_t> labels_;  // The region of each run.
    std::vector<Region> regions_;
};

// The region's outer boundary, where the interpolated probability meets the threshold.
void trace_region(const Map& probability, const Region& region, Polygon& out);

}  // namespace rpt
