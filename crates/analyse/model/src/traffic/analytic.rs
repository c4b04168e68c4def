//! Derives the traffic from layer conditions.
//!
//! A line that is reused after some iterations of a loop is still cached if everything that those
//! iterations touch fits. Each further iteration then loads only what it adds to their footprint.

use eaves_ecm::{Cache, LinkTraffic, Processor, TrafficOrigin};

use super::conflicts::CacheSets;
use super::footprint::{AccessGroup, AccessPattern, GroupedAccess, Reuse, Window};

/// Halos, partial lines and conflict misses count only if they add more than this fraction. So a
/// large domain gets the whole numbers of the literature, and a small block gets its true cost.
const EDGE_SHARE: f64 = 0.05;
/// The number of reuse distances that are tried in one loop.
const MAX_DISTANCES: usize = 8;

/// The cache lines that one thread moves per iteration of the innermost loop.
#[derive(Clone, Copy, Default)]
pub(super) struct LineRates {
    loaded: f64,
    written: f64,
}

impl LineRates {
    pub fn total(self) -> f64 {
        self.loaded + self.written
    }

    fn plus(self, other: Self) -> Self {
        Self { loaded: self.loaded + other.loaded, written: self.written + other.written }
    }
}

/// The traffic of one group, with and without halos and partial lines.
#[derive(Default)]
struct GroupRates {
    with_edges: LineRates,
    without_edges: LineRates,
}

impl AccessPattern {
    /// Lists the possible reuses, starting with the smallest footprint. The first is assumed to hold.
    pub fn reuses(&self) -> Vec<Reuse> {
        let along = |depth: usize| {
            let mut distances = vec![1];
            for group in self.groups.iter().filter(|group| group.strides[depth] != 0) {
                let (stride, mut offsets) = (
                    group.strides[depth],
                    group.members.iter().map(|it| it.offset).collect::<Vec<_>>(),
                );
                offsets.sort_unstable();
                let gaps = offsets.windows(2).map(|pair| (pair[1] - pair[0] + stride / 2) / stride);
                distances
                    .extend(gaps.filter(|&gap| gap > 1 && gap as f64 <= 0.9 * self.trips[depth]));
            }
            distances.sort_unstable();
            distances.dedup();
            distances
                .into_iter()
                .take(MAX_DISTANCES)
                .map(move |trips| Reuse::Along(Window { depth, trips: trips as f64 }))
        };
        (0..self.trips.len()).rev().flat_map(along).chain([Reuse::Everything]).collect()
    }

    /// The lines that some of a group's accesses bring in per iteration of the innermost loop.
    fn rate(&self, group: &AccessGroup, members: &[GroupedAccess], window: Window) -> f64 {
        let held = self.lines(group, members, window);
        let added =
            self.lines(group, members, Window { trips: window.trips + 1.0, ..window }) - held;
        let (trips, further) =
            (&self.trips[window.depth..], 1f64.min(self.trips[window.depth] - window.trips));
        let later =
            if further > 0.0 { (trips[0] - window.trips) * added.max(0.0) / further } else { 0.0 };
        (held + later) / trips.iter().product::<f64>()
    }

    /// The same rate for an infinite domain: a whole number of streams, each with its share of a line.
    fn rate_without_edges(
        &self,
        group: &AccessGroup,
        members: &[GroupedAccess],
        window: Window,
        rate: f64,
    ) -> f64 {
        let moving = (window.depth..self.trips.len()).filter(|&depth| self.trips[depth] > 1.0);
        let finest = moving.map(|depth| group.strides[depth]).min().unwrap_or(0).min(self.line);
        let one = members
            .iter()
            .map(|it| self.rate(group, std::slice::from_ref(it), window))
            .find(|&one| one > 0.0);
        one.map_or(0.0, |one| (rate / one).round() * finest as f64 / self.line as f64)
    }

    /// The traffic of one group if `reuse` is the largest that holds.
    fn moved_by(
        &self,
        group: &AccessGroup,
        reuse: Reuse,
        sharers: u32,
        write_allocate: bool,
    ) -> GroupRates {
        let Reuse::Along(window) = reuse else { return GroupRates::default() };
        let piece = self.contiguous_part(sharers).filter(|_| !group.is_common);
        let seen = piece.as_ref().unwrap_or(self);
        let share = if group.is_common { 1.0 / f64::from(sharers) } else { 1.0 };
        let rates = |is_write_back: bool| {
            let takes_part =
                |it: &GroupedAccess| it.writes == is_write_back || it.writes && write_allocate;
            let members: Vec<GroupedAccess> =
                group.members.iter().copied().filter(takes_part).collect();
            let rate = seen.rate(group, &members, window);
            (share * rate, share * seen.rate_without_edges(group, &members, window, rate))
        };
        let ((loaded, plain_loaded), (written, plain_written)) = (rates(false), rates(true));
        GroupRates {
            with_edges: LineRates { loaded, written },
            without_edges: LineRates { loaded: plain_loaded, written: plain_written },
        }
    }

    /// The traffic of all groups if `reuse` is the largest that holds, and whether it includes edges.
    pub(super) fn moved(
        &self,
        reuse: Reuse,
        sharers: u32,
        write_allocate: bool,
    ) -> (LineRates, TrafficOrigin) {
        let (mut exact, mut plain) = (LineRates::default(), LineRates::default());
        for group in &self.groups {
            let rates = self.moved_by(group, reuse, sharers, write_allocate);
            (exact, plain) = (exact.plus(rates.with_edges), plain.plus(rates.without_edges));
        }
        match (exact.total() - plain.loaded - plain.written).abs() > EDGE_SHARE * plain.total() {
            true => (exact, TrafficOrigin::AnalyticWithEdges),
            false => (plain, TrafficOrigin::Analytic),
        }
    }

    /// The traffic that conflict misses add, if all of `reuses` would hold by capacity.
    fn conflict_misses(
        &self,
        reuses: &[Reuse],
        sets: CacheSets,
        write_allocate: bool,
    ) -> LineRates {
        let mut extra = vec![LineRates::default(); self.groups.len()];
        for (&smaller, &larger) in reuses.iter().zip(&reuses[1..]) {
            let lost = self.conflict_fractions(larger, sets);
            for ((group, extra), lost) in self.groups.iter().zip(&mut extra).zip(lost) {
                let moved =
                    |reuse| self.moved_by(group, reuse, sets.sharers, write_allocate).with_edges;
                let [before, now] =
                    if lost > 0.0 { [smaller, larger].map(moved) } else { Default::default() };
                *extra = LineRates {
                    loaded: lost * (before.loaded + extra.loaded - now.loaded).max(0.0),
                    written: lost * (before.written + extra.written - now.written).max(0.0),
                };
            }
        }
        extra.into_iter().fold(LineRates::default(), LineRates::plus)
    }

    /// The index of the largest of `reuses` that fits.
    fn held(&self, reuses: &[Reuse], sharers: u32, capacity: f64) -> usize {
        reuses.iter().rposition(|&reuse| self.needs(reuse, sharers) <= capacity).unwrap_or(0)
    }

    /// The misses per iteration in a private, fully associative cache. `self` must be the whole nest.
    pub fn misses(&self, capacity: f64, cores: u32) -> f64 {
        let in_part = |(weight, pattern): (f64, &Self)| {
            let part = pattern.shared_by(cores);
            let reuses = part.reuses();
            weight * part.moved(reuses[part.held(&reuses, 1, capacity)], 1, true).0.loaded
        };
        self.parts().map(in_part).sum()
    }

    /// The traffic on each link when `cores` threads share the nest. `self` must be the whole nest.
    pub fn traffic(&self, processor: &Processor, cores: u32, unit: u32) -> Vec<LinkTraffic> {
        let mut mean = Vec::new();
        for (weight, pattern) in self.parts() {
            let links = pattern.uniform_traffic(processor, cores, unit);
            mean.resize(
                links.len(),
                LinkTraffic {
                    loaded: 0.0,
                    written: 0.0,
                    victims: 0.0,
                    origin: TrafficOrigin::Analytic,
                },
            );
            for (sum, own) in mean.iter_mut().zip(links) {
                sum.loaded += weight * own.loaded;
                sum.written += weight * own.written;
                sum.victims += weight * own.victims;
                sum.origin = sum.origin.max(own.origin);
            }
        }
        mean
    }

    fn uniform_traffic(&self, processor: &Processor, cores: u32, unit: u32) -> Vec<LinkTraffic> {
        let part = self.shared_by(cores);
        let reuses = part.reuses();
        let link = |(index, cache): (usize, &Cache)| {
            let (sharers, capacity) =
                (processor.sharers(index, cores), processor.capacity(index, cores));
            let held = part.held(&reuses, sharers, capacity);
            let (moved, origin) = part.moved(reuses[held], sharers, cache.write_allocate);
            let conflicts = cache
                .ways
                .map(|ways| {
                    part.conflict_misses(
                        &reuses[..=held],
                        CacheSets { capacity, ways, sharers },
                        cache.write_allocate,
                    )
                })
                .filter(|extra| extra.total() > EDGE_SHARE * moved.total());
            let all = moved.plus(conflicts.unwrap_or_default());
            let (loaded, written) = (all.loaded * f64::from(unit), all.written * f64::from(unit));
            let feeds_victim = processor.caches.get(index + 1).is_some_and(|next| next.victim);
            let victims = if feeds_victim { (loaded - written).max(0.0) } else { 0.0 };
            LinkTraffic {
                loaded,
                written,
                victims,
                origin: if conflicts.is_some() {
                    TrafficOrigin::AnalyticWithConflicts
                } else {
                    origin
                },
            }
        };
        processor.caches.iter().enumerate().map(link).collect()
    }
}
