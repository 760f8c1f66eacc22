#include "geometry.h"

#include <algorithm>
#include <cstddef>
#include <limits>

namespace rpt {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool is_near(Point p, Point a, Point b, double clearance) {
    const Point edge = b - a;
    const double along = dot(p - a, edge), squared_length = dot(edge, edge);
    const double t = along <= 0 ? 0 : along >= squared_length ? 1 : along / squared_length;
    const Point gap = p - a - edge * t;
    return dot(gap, gap) < clearance * clearance;
}

// Whether two edges cross, or the start of one is near the other. Every point starts an
// edge, so the pairs of a polygon's edges between them cover all its points.
bool edges_collide(const Polygon& polygon, size_t i, size_t j, double clearance) {
    const size_t after_i = i + 1 < polygon.size() ? i + 1 : 0;
    const size_t after_j = j + 1 < polygon.size() ? j + 1 : 0;
    const Point a = polygon[i], b = polygon[after_i], c = polygon[j], d = polygon[after_j];
    if (after_j != i && is_near(a, c, d, clearance)) return true;
    if (after_i != j && is_near(c, a, b, clearance)) return true;
    return turn(a, b, c) * turn(a, b, d) < 0 && turn(c, d, a) * turn(c, d, b) < 0;
}

}  // namespace

double area(const Polygon& polygon) {
    double twice = 0;
    for (size_t i = 2; i < polygon.size(); ++i) {
        twice += cross(polygon[i - 1] - polygon[0], polygon[i] - polygon[0]);
    }
    return twice / 2;
}

double perimeter(const Polygon& polygon) {
    double length = 0;
    for (size_t i = 0, previous = polygon.size() - 1; i < polygon.size(); previous = i++) {
        length += norm(polygon[i] - polygon[previous]);
    }
    return length;
}

Box bounds(const Polygon& polygon) {
    Box box{{kInfinity, kInfinity}, {-kInfinity, -kInfinity}};
    for (Point p : polygon) {
        box.low = {std::min(box.low.x, p.x), std::min(box.low.y, p.y)};
        box.high = {std::max(box.high.x, p.x), std::max(box.high.y, p.y)};
    }
    return box;
}

void corners(const Box& box, Polygon& out) {
    out = {box.low, {box.high.x, box.low.y}, box.high, {box.low.x, box.high.y}};
}

void corners(const Rectangle& rectangle, Polygon& out) {
    const Point c = rectangle.centre;
    const Point u = rectangle.axis * (rectangle.width / 2);
    const Point v = turned_clockwise(rectangle.axis) * (rectangle.height / 2);
    out = {c - u - v, c + u - v, c + u + v, c - u + v};
}

// Andrew's monotone chain.
void convex_hull(Polygon& points, Polygon& hull) {
    std::sort(points.begin(), points.end(),
              [](Point a, Point b) { return a.x < b.x || (a.x == b.x && a.y < b.y); });
    hull.clear();
    if (points.empty()) return;
    const auto add_chain = [&hull](auto first, auto last) {
        const size_t base = hull.size();
        for (; first != last; ++first) {
            // The margin keeps out edges so short that their direction is rounding noise.
            while (hull.size() >= base + 2 &&
                   turn(hull[hull.size() - 2], hull.back(), *first) <= 1e-9) {
                hull.pop_back();
            }
            hull.push_back(*first);
        }
        hull.pop_back();
    };
    add_chain(points.begin(), points.end());
    add_chain(points.rbegin(), points.rend());
}

// A stretch that keeps its direction in x is sorted already, so it can be scanned as it is.
void hull_candidates(const Polygon& polygon, Polygon& out) {
    out.resize(polygon.size());
    size_t count = 0;
    for (Point c : polygon) {
        for (; count >= 2; --count) {
            const Point in = out[count - 1] - out[count - 2], on = c - out[count - 1];
            if (cross(in, on) > 0 || in.x * on.x <= 0) break;
        }
        out[count++] = c;
    }
    out.resize(count);
}

Rectangle rectangle_along(const Polygon& polygon, Point axis) {
    const Point across = turned_clockwise(axis);
    Point low{kInfinity, kInfinity}, high{-kInfinity, -kInfinity};
    for (Point p : polygon) {
        const double u = dot(p, axis), v = dot(p, across);
        low = {std::min(low.x, u), std::min(low.y, v)};
        high = {std::max(high.x, u), std::max(high.y, v)};
    }
    const Point middle = (low + high) * 0.5;
    return {axis * middle.x + across * middle.y, axis, high.x - low.x, high.y - low.y};
}

Rectangle upright_rectangle(const Polygon& polygon) { return rectangle_along(polygon, {1, 0}); }

// Rotating calipers: one side of the best rectangle lies on an edge of the hull.
Rectangle min_area_rectangle(const Polygon& hull) {
    const size_t n = hull.size();
    const auto next = [n](size_t i) { return i + 1 < n ? i + 1 : 0; };
    const auto advance = [&](size_t i, Point direction) {
        while (dot(hull[next(i)], direction) > dot(hull[i], direction) + 1e-12) i = next(i);
        return i;
    };
    const Rectangle upright = upright_rectangle(hull);
    if (n < 3) return upright;

    // The upright rectangle wins a tie, which small symmetric regions often produce.
    double best_area = upright.width * upright.height * (1 - 1e-9);
    Point best_axis{1, 0};
    size_t ahead = 1, opposite = 0, behind = 0;
    for (size_t i = 0; i < n; ++i) {
        const Point edge = hull[next(i)] - hull[i], inward = turned_clockwise(edge);
        ahead = advance(ahead, edge);
        opposite = advance(i == 0 ? ahead : opposite, inward);
        behind = advance(i == 0 ? opposite : behind, edge * -1);
        const double candidate = dot(hull[ahead] - hull[behind], edge) *
                                 dot(hull[opposite] - hull[i], inward) / dot(edge, edge);
        if (candidate < best_area) {
            best_area = candidate;
            best_axis = edge;
        }
    }
    return rectangle_along(hull, best_axis * (1 / norm(best_axis)));
}

// Sutherland-Hodgman.
void clip(Polygon& polygon, const Polygon& window, Polygon& scratch) {
    for (size_t i = 0; i < window.size() && !polygon.empty(); ++i) {
        const Point origin = window[i], side = window[(i + 1) % window.size()] - origin;
        scratch.clear();
        Point from = polygon.back();
        for (Point to : polygon) {
            const double before = cross(side, from - origin), after = cross(side, to - origin);
            if ((before < 0) != (after < 0)) {
                scratch.push_back(from + (to - from) * (before / (before - after)));
            }
            if (after >= 0) scratch.push_back(to);
            from = to;
        }
        polygon.swap(scratch);
    }
}

bool is_valid(const Polygon& polygon, double clearance) {
    const size_t n = polygon.size();
    if (n < 3 || !(area(polygon) > 0)) return false;
    if (n <= 4) {
        for (size_t i = 0; i < n; ++i) {
            for (size_t j = 0; j < i; ++j) {
                if (edges_collide(polygon, i, j, clearance)) return false;
            }
        }
        return true;
    }

    // A sweep from left to right, so that an edge meets only those that overlap it in x.
    struct Edge {
        Box box;
        size_t index;
    };
    std::vector<Edge> edges(n);
    for (size_t i = 0; i < n; ++i) {
        const Point a = polygon[i], b = polygon[i + 1 < n ? i + 1 : 0];
        edges[i] = {{{std::min(a.x, b.x), std::min(a.y, b.y)},
                     {std::max(a.x, b.x) + clearance, std::max(a.y, b.y) + clearance}},
                    i};
    }
    std::sort(edges.begin(), edges.end(),
              [](const Edge& a, const Edge& b) { return a.box.low.x < b.box.low.x; });
    for (size_t i = 0; i < n; ++i) {
        const Edge& a = edges[i];
        for (size_t j = i + 1; j < n && edges[j].box.low.x <= a.box.high.x; ++j) {
            const Edge& b = edges[j];
            if (b.box.low.y > a.box.high.y || a.box.low.y > b.box.high.y) continue;
            if (edges_collide(polygon, a.index, b.index, clearance)) return false;
        }
    }
    return true;
}

}  // namespace rpt
