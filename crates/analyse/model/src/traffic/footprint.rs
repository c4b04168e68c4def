//! Computes the cache lines that a range of a nest's iterations touches.
//!
//! Accesses to one array with the same strides form a group. Over a range of iterations each access
//! covers a box, and the group's footprint is the volume of the union of these boxes.

use std::ops::Range;

use eaves_source::{Nest, gcd};

const SLICES: usize = 16;

/// A reuse of data, which hits in a cache if the footprint in between fits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reuse {
    /// A reuse after some iterations of one loop.
    Along(Window),
    /// The reuse of all data from one run of the nest to the next.
    Everything,
}

/// Some iterations of the loop at `depth`, each with all the iterations of the loops inside it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Window {
    pub depth: usize,
    pub trips: f64,
}

/// One access of a group.
#[derive(Debug, Clone, Copy)]
pub struct GroupedAccess {
    /// The byte offset in the array, in the first iteration.
    pub offset: i64,
    bytes: i64,
    pub writes: bool,
    depth: usize,
}

/// The accesses to one array that have the same strides.
#[derive(Debug, Clone)]
pub struct AccessGroup {
    pub array: usize,
    /// The absolute stride along each loop, in bytes.
    pub strides: Vec<i64>,
    pub members: Vec<GroupedAccess>,
    /// Whether all threads touch the same elements.
    pub is_common: bool,
}

/// The memory accesses of a nest as one thread makes them, with fixed trip counts.
#[derive(Debug, Clone)]
pub struct AccessPattern {
    /// The trip count of each loop. One that varies is taken at the middle of the enclosing loops. A
    /// loop over blocks counts a partial last block as a fraction.
    pub trips: Vec<f64>,
    pub groups: Vec<AccessGroup>,
    /// The size of each array in cache lines.
    pub array_lines: Vec<f64>,
    /// The size of a cache line in bytes.
    pub line: i64,
    shared_depth: usize,
    collapsed: usize,
    /// The chunk size of the shared loop, unless each thread gets one contiguous part.
    chunk: Option<f64>,
    threads: u32,
    /// For a triangular nest, the pattern at some points of its outermost loop, each with its share of the iterations.
    slices: Vec<(f64, AccessPattern)>,
}

/// The region that one access covers over a window: a contiguous run, repeated in some dimensions.
pub(super) struct Extent {
    run_bytes: f64,
    /// The depths of the loops that make up the run.
    loops_in_run: Vec<usize>,
    /// The dimensions, the smallest stride first.
    pub dimensions: Vec<Dimension>,
}

#[derive(Clone, Copy)]
pub(super) struct Dimension {
    pub stride: i64,
    pub count: f64,
}

/// A box, as its range in each dimension.
type Cuboid = Vec<Range<f64>>;

impl AccessPattern {
    pub fn of(nest: &Nest, line_bytes: u64) -> Self {
        let at = |slice: usize| nest.position((slice as f64 + 0.5) / SLICES as f64);
        let positions = Vec::from_iter((0..SLICES).map(at));
        let weights = Vec::from_iter(positions.iter().map(|it| nest.iterations_within(&it[..1])));
        let (all, whole) =
            (weights.iter().sum::<f64>(), Self::at(nest, line_bytes, &nest.middle()));
        let most = weights.iter().copied().fold(0.0, f64::max);
        // A loop over blocks has less work only in its last one.
        if weights[..SLICES - 1].iter().all(|&it| it == most) {
            return whole;
        }
        let slice = |(weight, position): (f64, Vec<i64>)| {
            (weight / all, Self::at(nest, line_bytes, &position))
        };
        Self { slices: weights.into_iter().zip(positions).map(slice).collect(), ..whole }
    }

    /// The parts over which the traffic is averaged, each with its weight.
    pub(super) fn parts(&self) -> impl Iterator<Item = (f64, &Self)> {
        let slices = self.slices.iter().map(|(weight, it)| (*weight, it));
        slices.chain(self.slices.is_empty().then_some((1.0, self)))
    }

    /// `middle` has a value for each loop variable.
    fn at(nest: &Nest, line_bytes: u64, middle: &[i64]) -> Self {
        let within: Vec<f64> = (0..=middle.len())
            .map(|depth| nest.iterations_within(&middle[..depth]).max(1.0))
            .collect();
        let shared_depth = nest.schedule.depth;

        let mut groups: Vec<AccessGroup> = Vec::new();
        let mut directions = Vec::new();
        for access in &nest.accesses {
            let offset = nest.normalised_offset(access.offset, middle, 0);
            let key = (access.array, offset.factors);
            let index = directions.iter().position(|known| *known == key).unwrap_or_else(|| {
                let strides: Vec<i64> =
                    offset.factors[..middle.len()].iter().map(|factor| factor.abs()).collect();
                groups.push(AccessGroup {
                    array: access.array,
                    is_common: strides[shared_depth] == 0,
                    strides,
                    members: Vec::new(),
                });
                directions.push(key);
                groups.len() - 1
            });
            let (bytes, writes, depth) =
                (access.scalar.bytes().into(), access.writes, access.depth);
            groups[index].members.push(GroupedAccess {
                offset: offset.constant,
                bytes,
                writes,
                depth,
            });
        }
        Self {
            trips: within.windows(2).map(|pair| (pair[0] / pair[1]).max(1.0)).collect(),
            groups,
            array_lines: nest
                .arrays
                .iter()
                .map(|array| array.bytes.div_ceil(line_bytes) as f64)
                .collect(),
            line: line_bytes as i64,
            shared_depth,
            collapsed: nest.schedule.collapsed,
            chunk: nest.schedule.chunk.map(|trips| trips as f64),
            threads: 1,
            slices: Vec::new(),
        }
    }

    /// The part that one of `cores` threads runs.
    pub fn shared_by(&self, cores: u32) -> Self {
        let (mut part, mut parts) = (Self { threads: cores, ..self.clone() }, f64::from(cores));
        for trips in &mut part.trips[self.shared_depth..=self.shared_depth + self.collapsed] {
            (*trips, parts) = ((*trips / parts).max(1.0), (parts / *trips).max(1.0));
        }
        part
    }

    /// The contiguous part that a cache sees, if the chunks in between go to threads that do not share it.
    pub(super) fn contiguous_part(&self, sharers: u32) -> Option<Self> {
        let mut left = self.chunk.filter(|_| sharers < self.threads)? * f64::from(sharers);
        let mut piece = self.clone();
        for trips in
            piece.trips[self.shared_depth..=self.shared_depth + self.collapsed].iter_mut().rev()
        {
            (*trips, left) = (trips.min(left), (left / *trips).max(1.0));
        }
        Some(piece)
    }

    pub(super) fn window(&self, reuse: Reuse) -> Window {
        match reuse {
            Reuse::Along(window) => window,
            Reuse::Everything => Window { depth: 0, trips: self.trips[0] },
        }
    }

    /// The bytes of cache that a reuse needs, for all the threads that share the cache together.
    pub fn needs(&self, reuse: Reuse, sharers: u32) -> f64 {
        let window = self.window(reuse);
        let mut by_array = vec![0.0; self.array_lines.len()];
        for group in &self.groups {
            let copies = if group.is_common { 1.0 } else { sharers.into() };
            by_array[group.array] += copies * self.lines(group, &group.members, window);
        }
        by_array.iter().zip(&self.array_lines).map(|(lines, most)| lines.min(*most)).sum::<f64>()
            * self.line as f64
    }

    /// The region that each access of a group covers. `widest` is the size of its widest element.
    pub(super) fn extent(&self, group: &AccessGroup, widest: i64, window: Window) -> Extent {
        let trips = |depth: usize| {
            if depth == window.depth {
                window.trips.min(self.trips[depth])
            } else {
                self.trips[depth]
            }
        };
        let mut swept: Vec<usize> = (window.depth..self.trips.len())
            .filter(|&depth| group.strides[depth] != 0 && trips(depth) > 1.0)
            .collect();
        swept.sort_by_key(|&depth| group.strides[depth]);

        // Loops that skip no whole line form one contiguous run. Each of the others is a dimension.
        let (mut run, mut in_run, mut dimensions) = (0.0, Vec::new(), Vec::<Dimension>::new());
        for depth in swept {
            let (stride, trips) = (group.strides[depth], trips(depth));
            match dimensions.last_mut() {
                None if (stride as f64) < run + (widest + self.line) as f64 => {
                    run += (trips - 1.0) * stride as f64;
                    in_run.push(depth);
                }
                Some(Dimension { stride: finer, count })
                    if stride % *finer == 0 && (stride / *finer) as f64 <= *count =>
                {
                    *count += (trips - 1.0) * (stride / *finer) as f64
                }
                _ => dimensions.push(Dimension { stride, count: trips }),
            }
        }
        Extent { run_bytes: run, loops_in_run: in_run, dimensions }
    }

    /// The lines that some accesses touch, averaged over the alignments at which the window can start.
    pub fn lines(&self, group: &AccessGroup, members: &[GroupedAccess], window: Window) -> f64 {
        let members = members.iter().filter(|member| member.depth >= window.depth);
        let Some(widest) = members.clone().map(|member| member.bytes).max() else { return 0.0 };
        let Extent { run_bytes: run, loops_in_run: in_run, dimensions } =
            self.extent(group, widest, window);
        let moves_start = |depth: &usize| *depth <= window.depth || !in_run.contains(depth);
        let alignment = (0..self.trips.len())
            .filter(moves_start)
            .map(|depth| group.strides[depth])
            .fold(self.line, gcd);

        let origin = group.members[0].offset;
        let block = |member: &GroupedAccess| {
            let (mut rest, mut block) =
                (member.offset - origin, Cuboid::with_capacity(dimensions.len() + 1));
            for &Dimension { stride, count } in dimensions.iter().rev() {
                let steps = (rest + stride / 2).div_euclid(stride);
                rest -= steps * stride;
                block.push(steps as f64..steps as f64 + count);
            }
            let (start, alignment) = ((origin + rest) as f64, alignment as f64);
            let end = ((start + run + member.bytes as f64) / alignment).ceil() * alignment;
            block.push((start / alignment).floor() * alignment..end + self.line as f64 - alignment);
            block
        };
        let blocks: Vec<Cuboid> = members.map(block).collect();
        let widest_run = dimensions.first().map_or(f64::INFINITY, |it| it.stride as f64);
        volume(&mut blocks.iter().map(Vec::as_slice).collect::<Vec<_>>(), widest_run)
            / self.line as f64
    }
}

/// The volume of a union of boxes. The last dimension counts for at most `widest_run`.
fn volume(blocks: &mut [&[Range<f64>]], widest_run: f64) -> f64 {
    if blocks.first().is_none_or(|block| block.len() == 1) {
        blocks.sort_by(|a, b| a[0].start.total_cmp(&b[0].start));
        let add = |(sum, reached): (f64, f64), block: &&[Range<f64>]| {
            (sum + (block[0].end - block[0].start.max(reached)).max(0.0), reached.max(block[0].end))
        };
        let (length, _) = blocks.iter().fold((0.0, f64::NEG_INFINITY), add);
        return length.min(widest_run);
    }
    let mut edges: Vec<f64> =
        blocks.iter().flat_map(|block| [block[0].start, block[0].end]).collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    let slab = |pair: &[f64]| {
        let covering =
            blocks.iter().filter(|block| block[0].start <= pair[0] && pair[1] <= block[0].end);
        (pair[1] - pair[0])
            * volume(&mut covering.map(|block| &block[1..]).collect::<Vec<_>>(), widest_run)
    };
    edges.windows(2).map(slab).sum()
}
