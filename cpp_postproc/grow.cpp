#include "grow.h"

#include <algorithm>

#include "map.h"
#include "trace.h"

namespace rpt {
namespace {

// The grid scales with the distance, so a large one costs no more than a small one. Linear
// interpolation at this pitch misses a round corner by about 3% of the distance.
constexpr double kCellsPerDistance = 2;

// In cells. Longer edges are drawn in pieces, as the box round a diagonal is mostly empty.
constexpr double kMaxSegment = 12;

// Patches are a whole number of vectors wide. They are so small that a scalar remainder
// would take most of the time.
constexpr int kLanes = 4;

constexpr float kFar = 1e6f;

}  // namespace

void Grower::draw_segment(Point a, Point b, double reach) {
    const int left = static_cast<int>(std::min(a.x, b.x) - reach) + 1;
    const int top = static_cast<int>(std::min(a.y, b.y) - reach) + 1;
    const int right = static_cast<int>(std::max(a.x, b.x) + reach) + 1;
    const int bottom = static_cast<int>(std::max(a.y, b.y) + reach) + 1;
    const int width = (right - left + kLanes - 1) / kLanes * kLanes;
    patches_.push_back({left, top, left + width, bottom});

    const float edge_x = static_cast<float>(b.x - a.x), edge_y = static_cast<float>(b.y - a.y);
    const float inverse = 1 / std::max(edge_x * edge_x + edge_y * edge_y, 1e-12f);
    const float first_x = static_cast<float>(left - a.x);
    for (int row = top; row < bottom; ++row) {
        float* cells = field_.data() + static_cast<size_t>(row) * columns_ + left;
        const float y = static_cast<float>(row - a.y);
        for (int i = 0; i < width; ++i) {
            const float x = first_x + static_cast<float>(i);
            const float t = std::min(std::max((x * edge_x + y * edge_y) * inverse, 0.0f), 1.0f);
            const float gap_x = x - t * edge_x, gap_y = y - t * edge_y;
            cells[i] = std::min(cells[i], gap_x * gap_x + gap_y * gap_y);
        }
    }
}

void Grower::grow(const Polygon& outline, double distance, Polygon& out) {
    const double cell = std::max(distance / kCellsPerDistance, kMinDistance);
    const float radius = static_cast<float>(distance / cell);
    // One cell further than the boundary, to have a true distance on both sides of it.
    const double reach = radius + 1.01;
    const double margin = reach + 1;

    const Box box = bounds(outline);
    const Point origin = box.low - Point{margin, margin} * cell;
    const auto to_grid = [&](Point p) { return (p - origin) * (1 / cell); };
    const int rows = static_cast<int>(to_grid(box.high).y + margin) + 1;
    columns_ = static_cast<int>(to_grid(box.high).x + margin) + kLanes;
    field_.resize(std::max(field_.size(), static_cast<size_t>(rows) * columns_), kFar);

    patches_.clear();
    Point from = to_grid(outline.back());
    for (Point p : outline) {
        const Point to = to_grid(p);
        const int pieces = static_cast<int>(norm(to - from) / kMaxSegment) + 1;
        const Point step = (to - from) * (1.0 / pieces);
        for (int i = 0; i < pieces; ++i) {
            draw_segment(from + step * i, from + step * (i + 1), reach);
        }
        from = to;
    }

    // With a radius of a cell or more the band along the outline has no gaps, so its outer
    // boundary is that of the grown shape, and the inside needs no filling.
    const auto is_inside = [limit = radius * radius](float squared) { return squared < limit; };
    const auto crossing = [radius](float inner, float outer) {
        const float low = std::sqrt(inner), high = std::sqrt(outer);
        // Well off the nodes, so that the boundary stays simple once it is rounded.
        return std::clamp((radius - low) / std::max(high - low, 1e-6f), 0.03f, 0.97f);
    };
    const auto first = std::find_if(field_.begin(), field_.end(), is_inside) - field_.begin();
    trace(Map{field_.data(), rows, columns_, columns_}, static_cast<int>(first % columns_),
          static_cast<int>(first / columns_), is_inside, crossing, out);
    // `trace` puts a value at the centre of its pixel; this grid has them on whole numbers.
    for (Point& p : out) p = origin + (p - Point{0.5, 0.5}) * cell;

    for (const Patch& patch : patches_) {
        for (int row = patch.top; row < patch.bottom; ++row) {
            float* cells = field_.data() + static_cast<size_t>(row) * columns_;
            std::fill(cells + patch.left, cells + patch.right, kFar);
        }
    }
}

}  // namespace rpt
