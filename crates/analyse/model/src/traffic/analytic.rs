//! Traffic from layer conditions.
//!
//! A line that is used again after some iterations of a loop is still cached if all that those
//! iterations touch fits. Each further iteration then loads only what it adds to their footprint.

use super::crowding::Sets;
use super::footprint::{Group, Member, Shape, Window};
use super::{Lines, Origin};
use crate::Processor;

/// Halos, partial lines and conflicts count only where they add more than this. So a large domain gets the
/// whole numbers of the literature, and a small block its true cost.
const EDGE_SHARE: f64 = 0.05;
/// How many distances of reuse are tried in one loop.
const MAX_DISTANCES: usize = 8;

/// That a window's data stays in a cache.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reuse {
    Along(Window),
    /// From one run of the nest to the next.
    Everything,
}

impl Shape {
    /// From the least demanding on. The first is taken for granted.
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

    pub(super) fn window(&self, reuse: Reuse) -> Window {
        if let Reuse::Along(window) = reuse { window } else { self.whole() }
    }

    pub fn needs(&self, reuse: Reuse, sharers: u32) -> f64 {
        self.bytes(self.window(reuse), sharers)
    }

    /// The lines that some members bring in per iteration of the innermost loop.
    fn rate(&self, group: &Group, members: &[Member], window: Window) -> f64 {
        let held = self.lines(group, members, window);
        let added =
            self.lines(group, members, Window { trips: window.trips + 1.0, ..window }) - held;
        let (trips, further) =
            (&self.trips[window.depth..], 1f64.min(self.trips[window.depth] - window.trips));
        let later =
            if further > 0.0 { (trips[0] - window.trips) * added.max(0.0) / further } else { 0.0 };
        (held + later) / trips.iter().product::<f64>()
    }

    /// The same for an endless domain: a whole number of streams, each with its share of a line.
    fn rate_without_edges(
        &self,
        group: &Group,
        members: &[Member],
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

    /// Loaded and written back by one group, per iteration and thread: with edges, and without.
    pub(super) fn moved_by(
        &self,
        group: &Group,
        reuse: Reuse,
        sharers: u32,
        write_allocate: bool,
    ) -> [[f64; 2]; 2] {
        let Reuse::Along(window) = reuse else { return [[0.0; 2]; 2] };
        let piece = self.in_one_piece(sharers).filter(|_| !group.is_common);
        let seen = piece.as_ref().unwrap_or(self);
        let share = if group.is_common { 1.0 / f64::from(sharers) } else { 1.0 };
        let [inwards, outwards] = [false, true].map(|is_outwards| {
            let takes_part = |it: &Member| it.writes == is_outwards || it.writes && write_allocate;
            let members: Vec<Member> = group.members.iter().copied().filter(takes_part).collect();
            let rate = seen.rate(group, &members, window);
            [rate, seen.rate_without_edges(group, &members, window, rate)]
        });
        [0, 1].map(|kind| [share * inwards[kind], share * outwards[kind]])
    }

    /// Loaded and written back, per iteration and thread, and whether edges were counted.
    pub fn moved(&self, reuse: Reuse, sharers: u32, write_allocate: bool) -> ([f64; 2], bool) {
        let all: Vec<_> = self
            .groups
            .iter()
            .map(|it| self.moved_by(it, reuse, sharers, write_allocate))
            .collect();
        let [exact, plain] = [0, 1]
            .map(|kind| [0, 1].map(|way| all.iter().fold(0.0, |sum, it| sum + it[kind][way])));
        let has_edges =
            (exact[0] + exact[1] - plain[0] - plain[1]).abs() > EDGE_SHARE * (plain[0] + plain[1]);
        (if has_edges { exact } else { plain }, has_edges)
    }

    /// For each link, when `cores` threads share the work. This is the shape of the whole nest.
    pub fn traffic(&self, processor: &Processor, cores: u32, unit: u32) -> Vec<Lines> {
        let part = self.shared_by(cores);
        let reuses = part.reuses();
        let link = |(index, cache): (usize, &crate::Cache)| {
            let (sharers, capacity) =
                (processor.sharers(index, cores), processor.capacity(index, cores));
            let held = reuses
                .iter()
                .rposition(|&reuse| part.needs(reuse, sharers) <= capacity)
                .unwrap_or(0);
            let (moved, has_edges) = part.moved(reuses[held], sharers, cache.write_allocate);
            let conflicts = cache
                .ways
                .map(|ways| {
                    part.conflicts(
                        &reuses[..=held],
                        Sets { capacity, ways, sharers },
                        cache.write_allocate,
                    )
                })
                .filter(|extra| extra[0] + extra[1] > EDGE_SHARE * (moved[0] + moved[1]));
            let [loaded, written] = [0, 1]
                .map(|way| (moved[way] + conflicts.unwrap_or_default()[way]) * f64::from(unit));
            let feeds_victim = processor.caches.get(index + 1).is_some_and(|next| next.victim);
            let victims = if feeds_victim { (loaded - written).max(0.0) } else { 0.0 };
            Lines {
                loaded,
                written,
                victims,
                origin: match (conflicts, has_edges) {
                    (Some(_), _) => Origin::AnalyticWithConflicts,
                    (_, true) => Origin::AnalyticWithEdges,
                    _ => Origin::Analytic,
                },
            }
        };
        processor.caches.iter().enumerate().map(link).collect()
    }
}
