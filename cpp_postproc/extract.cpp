#include "extract.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "geometry.h"
#include "grow.h"
#include "outlines.h"
#include "picture.h"
#include "regions.h"
#include "simplify.h"
#include "words.h"

namespace rpt {
namespace {

constexpr double kPi = 3.14159265358979323846;

// Tolerances of simplification, as fractions of the unclip distance.
constexpr double kOutlineTolerance = 0.06;  // Before growing; only saves work.
constexpr double kResultTolerance = 0.2;

// In map pixels. Enough to take the stairs out of a hard edge, which would lengthen it.
constexpr double kStairTolerance = 0.5;

void require(bool condition, const char* message) {
    if (!condition) throw std::invalid_argument(message);
}

void check(const Settings& s) {
    const auto is_scale = [](double scale) { return scale >= 1e-6 && scale <= 1e6; };
    require(is_scale(s.scale_x) && is_scale(s.scale_y),
            "scale_x and scale_y must be between 1e-6 and 1e6");
    // Beyond 2^24, float32 cannot hold the picture's edge.
    const auto is_side = [](int side) { return side >= 1 && side <= 1 << 24; };
    require(is_side(s.width) && is_side(s.height), "width and height must be between 1 and 2**24");
    require(s.threshold >= 0 && s.threshold <= 1, "threshold must be between 0 and 1");
    require(s.unclip_ratio >= 0 && std::isfinite(s.unclip_ratio),
            "unclip_ratio must be finite and not negative");
    require(!std::isnan(s.min_score) && !std::isnan(s.min_size) && !std::isnan(s.straight_fill),
            "min_score, min_size and straight_fill must not be NaN");
}

int divide_up(int a, int b) { return (a + b - 1) / b; }

int resolution_factor(const Map& fine, const Map& coarse) {
    const char* message = "log_distance must have the shape of probability divided by an integer";
    require(coarse.rows > 0 && coarse.columns > 0, message);
    const int factor =
        std::max(divide_up(fine.rows, coarse.rows), divide_up(fine.columns, coarse.columns));
    require(divide_up(fine.rows, factor) == coarse.rows &&
                divide_up(fine.columns, factor) == coarse.columns,
            message);
    return factor;
}

// Padding is not searched. That also keeps a region in the picture, so that clipping cannot
// cut its grown shape in two.
Map without_padding(Map map, const Settings& s) {
    const auto covering = [](int size, double scale, int available) {
        return static_cast<int>(std::clamp<double>(std::ceil(size / scale - 1e-3), 1, available));
    };
    map.columns = covering(s.width, s.scale_x, map.columns);
    map.rows = covering(s.height, s.scale_y, map.rows);
    return map;
}

// Steiner's formula for the area of a convex shape that is grown with round corners.
double grown_area(double area, double perimeter, double distance) {
    return area + (perimeter + kPi * distance) * distance;
}

// Turns one region at a time into its polygon, and keeps its buffers for the next.
class Shaper {
public:
    Shaper(const Map& probability, const Settings& settings)
        : probability_(probability),
          settings_(settings),
          picture_({settings.scale_x, settings.scale_y}, settings.width, settings.height) {}

    // Returns false if the region is too small to keep.
    bool shape(const Region& region, Outline outline) {
        outline_ = std::move(outline);
        distance_ = unclip_distance(region);
        const Rectangle box = outline_.rectangle.grown(distance_);
        if (std::min(box.width, box.height) < settings_.min_size) return false;

        if (!place_polygon(region) && !picture_.place_box(box, result_)) return false;
        picture_.start_at_top_left(box, result_);
        return true;
    }

    const Polygon& polygon() const { return result_; }
    double distance() const { return distance_; }

private:
    double unclip_distance(const Region& region) {
        // By then any region covers the whole map.
        const double limit = probability_.rows + probability_.columns;
        if (!std::isnan(region.log_distance)) return std::min(std::exp(region.log_distance), limit);
        return std::min(settings_.unclip_ratio * area_over_perimeter(), limit);
    }

    // As in DB, this is of the rectangle where all regions become rectangles, else of the outline.
    double area_over_perimeter() {
        if (settings_.straight_fill <= 0) {
            const double width = outline_.rectangle.width, height = outline_.rectangle.height;
            return width * height / (2 * (width + height));
        }
        simplify(outline_.points, kStairTolerance, scratch_);
        return area(outline_.points) / std::max(perimeter(scratch_), perimeter(outline_.hull));
    }

    bool place_polygon(const Region& region) {
        // The rectangle's corners are rounded too, so that a perfect one has a fill of 1.
        const double width = outline_.rectangle.width, height = outline_.rectangle.height;
        const double straight_area =
            settings_.straight_fill * grown_area(width * height, 2 * (width + height), distance_);
        const bool may_be_straight = settings_.straight_fill <= 1;
        if (may_be_straight && region.is_bar()) return place_rectangle(region);

        // A shape gains area at least as fast as its hull. That settles most straight words
        // without growing them. The margin is for the rounding error of a perfect fill.
        const double least_area =
            grown_area(area(outline_.points), perimeter(outline_.hull), distance_);
        if (may_be_straight && least_area * (1 + 1e-9) >= straight_area) {
            return place_rectangle(region);
        }

        const double reach = std::max(distance_, Grower::kMinDistance);
        simplify(outline_.points, kOutlineTolerance * reach, scratch_);
        grower_.grow(scratch_, reach, grown_);
        // A distance too small for the grid is overshot there, and taken back with the area.
        const double overshoot = reach - distance_;
        const double lost = overshoot > 0 ? (perimeter(grown_) - kPi * overshoot) * overshoot : 0;
        const double target_area = std::max(area(grown_) - lost, least_area);
        if (may_be_straight && target_area >= straight_area) return place_rectangle(region);
        return place_grown(kResultTolerance * reach, target_area);
    }

    // DB's unclip ratio is meant for the enclosing rectangle, a predicted distance for the region.
    bool place_rectangle(const Region& region) {
        const bool predicted = !std::isnan(region.log_distance);
        const Rectangle box = predicted ? mean_rectangle(outline_) : outline_.rectangle;
        corners(box.grown(distance_), scratch_);
        return picture_.place(scratch_, result_);
    }

    // Where two parts of the boundary nearly touch, simplifying can make them cross. Each
    // further attempt stays closer to the traced boundary, which is simple.
    bool place_grown(double tolerance, double target_area) {
        for (double fraction : {1.0, 0.4, 0.1}) {
            simplify(grown_, tolerance * fraction, simplified_);
            restore_area(simplified_, target_area, scratch_);
            if (picture_.place(scratch_, result_)) return true;
            if (picture_.place(simplified_, result_)) return true;
        }
        if (picture_.place(grown_, result_)) return true;
        convex_hull(grown_, scratch_);
        return picture_.place(scratch_, result_);
    }

    const Map probability_;
    const Settings settings_;
    Picture picture_;
    Grower grower_;
    Outline outline_{};
    Polygon grown_, simplified_, scratch_, result_;
    double distance_ = 0;
};

}  // namespace

Detections extract(const Map& probability, const Map* log_distance, const Settings& settings) {
    check(settings);
    Detections found;
    if (probability.rows == 0 || probability.columns == 0) return found;
    const int factor = log_distance ? resolution_factor(probability, *log_distance) : 1;
    const Map map = without_padding(probability, settings);
    const double mean_scale = std::sqrt(settings.scale_x * settings.scale_y);

    const std::vector<Region> words =
        find_words(map, log_distance, factor, settings.threshold, settings.min_score);
    std::vector<Outline> outlines = trace_outlines(map, words);
    if (log_distance) align(outlines);

    Shaper shaper(map, settings);
    for (size_t i = 0; i < words.size(); ++i) {
        if (!shaper.shape(words[i], std::move(outlines[i]))) continue;
        for (Point p : shaper.polygon()) {
            found.points.push_back(static_cast<float>(p.x));
            found.points.push_back(static_cast<float>(p.y));
        }
        found.offsets.push_back(static_cast<std::int64_t>(found.points.size() / 2));
        found.scores.push_back(static_cast<float>(words[i].score));
        found.distances.push_back(static_cast<float>(shaper.distance() * mean_scale));
    }
    return found;
}

}  // namespace rpt
