#include "picture.h"

#include <algorithm>
#include <cstdint>

namespace rpt {
namespace {

constexpr double kStepsPerPixel = 100;   // Two decimals.
constexpr double kElongated = 1.5;       // Long side over short side.
constexpr double kSteepestCosine = 0.5;  // Text climbs by 60 degrees at most.

double rounded(double non_negative) {
    const auto steps = static_cast<std::int64_t>(non_negative * kStepsPerPixel + 0.5);
    return static_cast<double>(steps) / kStepsPerPixel;
}

// Cuts off the smallest corners of a convex polygon until four are left.
void reduce_to_quad(Polygon& polygon) {
    while (polygon.size() > 4) {
        const size_t n = polygon.size();
        const auto corner = [&](size_t i) {
            return turn(polygon[(i + n - 1) % n], polygon[i], polygon[(i + 1) % n]);
        };
        size_t smallest = 0;
        for (size_t i = 1; i < n; ++i) {
            if (corner(i) < corner(smallest)) smallest = i;
        }
        polygon.erase(polygon.begin() + static_cast<std::ptrdiff_t>(smallest));
    }
}

bool is_convex_quad(const Polygon& p) {
    return p.size() == 4 && turn(p[0], p[1], p[2]) > 0 && turn(p[1], p[2], p[3]) > 0 &&
           turn(p[2], p[3], p[0]) > 0 && turn(p[3], p[0], p[1]) > 0;
}

}  // namespace

Picture::Picture(Point scale, int width, int height)
    : scale_(scale), size_{static_cast<double>(width), static_cast<double>(height)} {
    corners(Box{{0, 0}, size_}, frame_);
}

Point Picture::clamped(Point p) const {
    return {std::clamp(p.x, 0.0, size_.x), std::clamp(p.y, 0.0, size_.y)};
}

bool Picture::contains(const Polygon& polygon) const {
    return std::all_of(polygon.begin(), polygon.end(), [this](Point p) { return clamped(p) == p; });
}

bool Picture::round_and_check(Polygon& polygon) const {
    double largest = 1;
    for (Point& p : polygon) {
        p = clamped(p);
        p = {rounded(p.x), rounded(p.y)};
        largest = std::max({largest, p.x, p.y});
    }
    polygon.erase(std::unique(polygon.begin(), polygon.end()), polygon.end());
    if (polygon.size() > 1 && polygon.front() == polygon.back()) polygon.pop_back();
    // The points leave as float32, which moves a coordinate by up to 2^-24 of its value.
    return is_valid(polygon, largest * 0x1p-22);
}

bool Picture::place(const Polygon& shape, Polygon& out) {
    out.clear();
    for (Point p : shape) out.push_back(scaled(p));
    if (!contains(out)) clip(out, frame_, scratch_);
    return round_and_check(out);
}

bool Picture::place_quad(const Rectangle& rectangle, Polygon& out) {
    corners(rectangle, out);
    for (Point& p : out) p = scaled(p);
    if (contains(out)) return round_and_check(out) && out.size() == 4;

    // Pulling the corners in, as DB does, is right for a small overhang, but can fold the
    // quad or lose most of it. So it competes with two others to match what is visible.
    visible_ = out;
    clip(visible_, frame_, scratch_);
    if (visible_.empty()) return false;
    double best = 0;
    const auto consider_candidate = [&] {
        if (!round_and_check(candidate_) || !is_convex_quad(candidate_)) return;
        overlap_ = visible_;
        clip(overlap_, candidate_, scratch_);
        const double shared = area(overlap_);
        const double iou = shared / (area(visible_) + area(candidate_) - shared);
        if (iou > best) {
            best = iou;
            out = candidate_;
        }
    };
    candidate_ = out;
    consider_candidate();
    candidate_ = visible_;
    reduce_to_quad(candidate_);
    consider_candidate();
    corners(bounds(visible_), candidate_);
    consider_candidate();
    return best > 0;
}

bool Picture::place_box(const Rectangle& rectangle, Polygon& out) {
    corners(rectangle, out);
    const Box box = bounds(out);
    const Point step{1 / kStepsPerPixel, 1 / kStepsPerPixel};
    corners(Box{scaled(box.low) - step, scaled(box.high) + step}, out);
    return round_and_check(out) && out.size() == 4;
}

Point Picture::reading_direction(const Rectangle& rectangle) const {
    Point along = scaled(rectangle.axis), across = scaled(turned_clockwise(rectangle.axis));
    double length = norm(along) * rectangle.width, thickness = norm(across) * rectangle.height;
    if (length < thickness) {
        std::swap(along, across);
        std::swap(length, thickness);
    }
    along = along * (1 / norm(along));
    across = across * (1 / norm(across));
    const bool reads_lengthwise =
        std::abs(along.x) >= std::abs(across.x) ||
        (length >= kElongated * thickness && std::abs(along.x) >= kSteepestCosine);
    const Point direction = reads_lengthwise ? along : across;
    return direction.x < 0 ? direction * -1 : direction;
}

void Picture::start_at_top_left(const Rectangle& rectangle, Polygon& polygon) const {
    const Point right = reading_direction(rectangle);
    const Point diagonal = right + turned_clockwise(right);
    const auto first = std::min_element(polygon.begin(), polygon.end(), [&](Point a, Point b) {
        return dot(a, diagonal) < dot(b, diagonal);
    });
    std::rotate(polygon.begin(), first, polygon.end());
}

}  // namespace rpt
