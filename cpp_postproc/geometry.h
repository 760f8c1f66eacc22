// Points, polygons and rectangles. The y axis points down, as on screen.
#pragma once

#include <cmath>
#include <vector>

namespace rpt {

struct Point {
    double x, y;
};

inline Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y}; }
inline Point operator-(Point a, Point b) { return {a.x - b.x, a.y - b.y}; }
inline Point operator*(Point a, double k) { return {a.x * k, a.y * k}; }
inline bool operator==(Point a, Point b) { return a.x == b.x && a.y == b.y; }
inline double dot(Point a, Point b) { return a.x * b.x + a.y * b.y; }
inline double cross(Point a, Point b) { return a.x * b.y - a.y * b.x; }
inline double norm(Point a) { return std::sqrt(dot(a, a)); }
inline Point turned_clockwise(Point a) { return {-a.y, a.x}; }

// Positive when a -> b -> c turns clockwise.
inline double turn(Point a, Point b, Point c) { return cross(b - a, c - b); }

// Clockwise, and without a repeat of the first point.
using Polygon = std::vector<Point>;

struct Box {
    Point low, high;
};

struct Rectangle {
    Point centre;
    Point axis;  // Unit vector along `width`.
    double width, height;

    Rectangle grown(double distance) const {
        return {centre, axis, width + 2 * distance, height + 2 * distance};
    }
};

double area(const Polygon& polygon);
double perimeter(const Polygon& polygon);
Box bounds(const Polygon& polygon);
void corners(const Box& box, Polygon& out);
void corners(const Rectangle& rectangle, Polygon& out);

// Sorts `points` on the way.
void convex_hull(Polygon& points, Polygon& hull);

// Drops, in linear time, most of the points of a simple polygon that are not on its hull.
void hull_candidates(const Polygon& polygon, Polygon& out);

Rectangle rectangle_along(const Polygon& polygon, Point axis);
Rectangle upright_rectangle(const Polygon& polygon);
Rectangle min_area_rectangle(const Polygon& hull);

// Keeps the part of `polygon` that is inside the convex `window`.
void clip(Polygon& polygon, const Polygon& window, Polygon& scratch);

// Whether the polygon is clockwise and simple, and stays so if every point moves by less
// than half of `clearance`.
bool is_valid(const Polygon& polygon, double clearance);

}  // namespace rpt
