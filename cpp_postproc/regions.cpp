#include "regions.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "trace.h"

namespace rpt {
namespace {

struct Totals {
    double probability = 0, log_distance = 0;
    std::int64_t pixels = 0, finite_pixels = 0;
};

// Most of a map is background. A block is tested without branches, which compilers turn
// into whatever vector instructions the target has.
int skip_empty_blocks(const float* row, int x, int columns, float threshold) {
    constexpr int kBlock = 32;
    for (; x <= columns - kBlock; x += kBlock) {
        const float* block = row + x;
        int any = 0;
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC unroll 8  // GCC would otherwise unroll the loop first, and then not vectorise it.
#endif
        for (int i = 0; i < kBlock; ++i) any |= block[i] > threshold ? -1 : 0;
        if (any) break;
    }
    return x;
}

size_t find_root(std::vector<Run>& runs, size_t i) {
    while (runs[i].parent != i) {
        runs[i].parent = runs[runs[i].parent].parent;
        i = runs[i].parent;
    }
    return i;
}

void join(std::vector<Run>& runs, size_t a, size_t b) {
    a = find_root(runs, a);
    b = find_root(runs, b);
    runs[std::max(a, b)].parent = std::min(a, b);
}

std::vector<Run> find_runs(const Map& map, float threshold, const std::vector<Run>* within) {
    std::vector<Run> runs;
    size_t next = 0;   // In `within`.
    size_t above = 0;  // The first run of the previous row that can still touch a new one.
    for (int y = 0; y < map.rows; ++y) {
        const float* row = map.row(y);
        const size_t row_begin = runs.size();
        int x = 0, end = within ? 0 : map.columns;
        for (; within && next < within->size() && (*within)[next].y == y; ++next) {
            if (end == 0) x = (*within)[next].begin;
            end = (*within)[next].end;
        }
        for (;;) {
            x = skip_empty_blocks(row, x, end, threshold);
            while (x < end && !(row[x] > threshold)) ++x;
            if (x == end) break;
            const int begin = x;
            while (x < end && row[x] > threshold) ++x;

            const size_t run = runs.size();
            runs.push_back({y, begin, x, run});
            while (above < row_begin && runs[above].end < begin) ++above;
            for (size_t i = above; i < row_begin && runs[i].begin <= x; ++i) join(runs, i, run);
        }
        above = row_begin;
    }
    return runs;
}

void add_probability(const Map& probability, const Run& run, Totals& totals) {
    const float* row = probability.row(run.y);
    double sum = 0;
    for (int x = run.begin; x < run.end; ++x) sum += std::min(row[x], 1.0f);
    totals.probability += sum;
    totals.pixels += run.end - run.begin;
}

void add_log_distance(const Map& log_distance, int factor, const Run& run, Totals& totals) {
    const float* value = log_distance.row(run.y / factor) + run.begin / factor;
    double sum = 0;
    int count = 0;
    int share = factor - run.begin % factor;  // Pixels of the run under the current value.
    for (int left = run.end - run.begin; left > 0; left -= share, share = factor, ++value) {
        share = std::min(share, left);
        if (!std::isfinite(*value)) continue;
        sum += static_cast<double>(*value) * share;
        count += share;
    }
    totals.log_distance += sum;
    totals.finite_pixels += count;
}

}  // namespace

Regions::Regions(const Map& probability, float threshold, const Map* log_distance, int factor,
                 const Regions* lower)
    : runs_(find_runs(probability, threshold, lower ? &lower->runs_ : nullptr)),
      labels_(runs_.size()) {
    std::vector<Totals> totals;
    for (size_t i = 0; i < runs_.size(); ++i) {
        const Run& run = runs_[i];
        if (run.parent == i) {
            labels_[i] = regions_.size();
            regions_.push_back({threshold, run.begin, run.y, run.begin, run.end, run.y, 0, 0});
            totals.emplace_back();
        } else {
            labels_[i] = labels_[run.parent];
        }
        Region& region = regions_[labels_[i]];
        region.left = std::min(region.left, run.begin);
        region.right = std::max(region.right, run.end);
        region.end = run.y + 1;
        add_probability(probability, run, totals[labels_[i]]);
        if (log_distance) add_log_distance(*log_distance, factor, run, totals[labels_[i]]);
    }
    for (size_t i = 0; i < regions_.size(); ++i) {
        const Totals& total = totals[i];
        regions_[i].score = total.probability / static_cast<double>(total.pixels);
        regions_[i].log_distance =
            total.finite_pixels ? total.log_distance / static_cast<double>(total.finite_pixels)
                                : std::numeric_limits<double>::quiet_NaN();
    }
}

size_t Regions::around(const Region& inner) const {
    const auto holder = std::partition_point(runs_.begin(), runs_.end(), [&](const Run& run) {
        return run.y < inner.y || (run.y == inner.y && run.end <= inner.x);
    });
    return labels_[static_cast<size_t>(holder - runs_.begin())];
}

void trace_region(const Map& probability, const Region& region, Polygon& out) {
    const float threshold = region.threshold;
    const auto is_inside = [threshold](float value) { return value > threshold; };
    const auto crossing = [threshold](float inner, float outer) {
        // Values beyond [0, 1] count as 0 or 1, and NaN as 0.
        const float high = std::min(inner, 1.0f), low = outer > 0 ? outer : 0.0f;
        const float t = (high - threshold) / (high - low);
        // Off the pixel centres, so that the boundary never touches itself.
        return t > 0.001f ? std::min(t, 0.999f) : 0.001f;
    };
    trace(probability, region.x, region.y, is_inside, crossing, out);
}

}  // namespace rpt
