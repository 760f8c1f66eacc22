// The post-processor: a probability map in, polygons out. It knows nothing of Python.
#pragma once

#include <cstdint>
#include <vector>

#include "map.h"

namespace rpt {

struct Settings {
    double scale_x, scale_y;  // Picture pixels to a map pixel.
    int width, height;        // Of the picture.
    double threshold, min_score, min_size, unclip_ratio, straight_fill;
};

struct Detections {
    std::vector<float> points;             // x, y, x, y, ...
    std::vector<std::int64_t> offsets{0};  // Polygon i has points [offsets[i], offsets[i + 1]).
    std::vector<float> scores, distances;
};

// `log_distance` may be null. Throws std::invalid_argument for settings or shapes that make
// no sense, and never for the values in a map. Keeps no state between calls.
Detections extract(const Map& probability, const Map* log_distance, const Settings& settings);

}  // namespace rpt
