#include "simplify.h"

#include <algorithm>
#include <cstddef>

namespace rpt {
namespace {

// Douglas-Peucker is quadratic on combs and spirals. Cutting the outline into spans keeps
// it linear and bounds the recursion; a word's outline is shorter than two of them.
constexpr size_t kMaxSpan = 512;

// Appends the points to keep in [first, last), given that `end` follows them.
void simplify_span(const Point* first, const Point* last, Point end, double tolerance,
                   Polygon& out) {
    const Point edge = end - *first;
    const double inverse = 1 / std::max(dot(edge, edge), 1e-18);
    double worst = tolerance * tolerance;
    const Point* split = nullptr;
    for (const Point* p = first + 1; p < last; ++p) {
        const Point offset = *p - *first;
        const double t = std::min(std::max(dot(offset, edge) * inverse, 0.0), 1.0);
        const Point gap = offset - edge * t;
        if (dot(gap, gap) > worst) {
            worst = dot(gap, gap);
            split = p;
        }
    }
    if (split) {
        simplify_span(first, split, *split, tolerance, out);
        simplify_span(split, last, end, tolerance, out);
    } else {
        out.push_back(*first);
    }
}

Point outward_normal(Point from, Point to) {
    return turned_clockwise(from - to) * (1 / std::max(norm(to - from), 1e-12));
}

}  // namespace

void simplify(const Polygon& polygon, double tolerance, Polygon& out) {
    out.clear();
    const size_t n = polygon.size();
    const size_t spans = std::max<size_t>(2, (n + kMaxSpan - 1) / kMaxSpan);
    for (size_t i = 0; i < spans; ++i) {
        const size_t first = n * i / spans, last = n * (i + 1) / spans;
        simplify_span(polygon.data() + first, polygon.data() + last, polygon[last % n], tolerance,
                      out);
    }
}

void restore_area(const Polygon& polygon, double target, Polygon& out) {
    const size_t n = polygon.size();
    const double shift = (target - area(polygon)) / std::max(perimeter(polygon), 1e-12);
    out.resize(n);
    Point before = outward_normal(polygon.back(), polygon.front());
    for (size_t i = 0; i < n; ++i) {
        const Point after = outward_normal(polygon[i], polygon[(i + 1) % n]);
        // A mitre, with a limit so that a sharp corner does not shoot out.
        out[i] = polygon[i] + (before + after) * (shift / std::max(1 + dot(before, after), 0.5));
        before = after;
    }
}

}  // namespace rpt
