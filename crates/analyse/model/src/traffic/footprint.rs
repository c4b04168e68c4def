//! How many cache lines some iterations of a nest touch.
//!
//! Accesses to one array that move alike form a group. Over some iterations each sweeps a box, and
//! the group's footprint is the volume of the union of its boxes.

use eaves_source::{Nest, gcd};

/// So many iterations of one loop, each with the whole of the loops within it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Window {
    pub depth: usize,
    pub trips: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Member {
    /// In the first iteration.
    pub offset: i64,
    bytes: i64,
    pub writes: bool,
    depth: usize,
}

#[derive(Debug, Clone)]
pub struct Group {
    pub array: usize,
    /// The bytes by which it moves in one iteration of each loop, without sign.
    pub strides: Vec<i64>,
    pub members: Vec<Member>,
    /// Whether all threads touch the same elements.
    pub is_common: bool,
}

/// A nest as one thread sees it, with fixed trip counts.
#[derive(Debug, Clone)]
pub struct Shape {
    /// Where they vary, those in the middle of the loops around. A loop over blocks counts its last
    /// block by its share.
    pub trips: Vec<f64>,
    pub groups: Vec<Group>,
    pub array_lines: Vec<f64>,
    pub line: i64,
    shared_depth: usize,
    collapsed: usize,
    /// The trips of the shared loop that a thread gets at a time, if not one part.
    chunk: Option<f64>,
    threads: u32,
}

/// From a start to an end, in each dimension.
type Block = Vec<(f64, f64)>;

impl Shape {
    pub fn of(nest: &Nest, line_bytes: u64) -> Self {
        let middle = nest.middle();
        let within: Vec<f64> = (0..=middle.len())
            .map(|depth| nest.iterations_within(&middle[..depth]).max(1.0))
            .collect();
        let shared_depth = nest.sharing.depth;

        let mut groups: Vec<Group> = Vec::new();
        let mut directions = Vec::new();
        for access in &nest.accesses {
            let by_count = nest.by_count(access.offset, &middle, 0);
            let key = (access.array, by_count.factors);
            let index = directions.iter().position(|known| *known == key).unwrap_or_else(|| {
                let strides: Vec<i64> =
                    by_count.factors[..middle.len()].iter().map(|factor| factor.abs()).collect();
                groups.push(Group {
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
            groups[index].members.push(Member { offset: by_count.constant, bytes, writes, depth });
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
            collapsed: nest.sharing.collapsed,
            chunk: nest.sharing.chunk.map(|trips| trips as f64),
            threads: 1,
        }
    }

    /// The part of one of several threads.
    pub fn shared_by(&self, cores: u32) -> Self {
        let (mut part, mut parts) = (Self { threads: cores, ..self.clone() }, f64::from(cores));
        for trips in &mut part.trips[self.shared_depth..=self.shared_depth + self.collapsed] {
            (*trips, parts) = ((*trips / parts).max(1.0), (parts / *trips).max(1.0));
        }
        part
    }

    /// What a cache sees in one piece, where the chunks in between go to threads that do not share it.
    pub(super) fn in_one_piece(&self, sharers: u32) -> Option<Self> {
        let mut left = self.chunk.filter(|_| sharers < self.threads)? * f64::from(sharers);
        let mut piece = self.clone();
        for trips in
            piece.trips[self.shared_depth..=self.shared_depth + self.collapsed].iter_mut().rev()
        {
            (*trips, left) = (trips.min(left), (left / *trips).max(1.0));
        }
        Some(piece)
    }

    pub fn whole(&self) -> Window {
        Window { depth: 0, trips: self.trips[0] }
    }

    /// What some threads that share a cache touch together.
    pub fn bytes(&self, window: Window, sharers: u32) -> f64 {
        let mut by_array = vec![0.0; self.array_lines.len()];
        for group in &self.groups {
            let copies = if group.is_common { 1.0 } else { sharers.into() };
            by_array[group.array] += copies * self.lines(group, &group.members, window);
        }
        by_array.iter().zip(&self.array_lines).map(|(lines, most)| lines.min(*most)).sum::<f64>()
            * self.line as f64
    }

    /// The bytes of the run that a group's elements cover without a gap, the loops that make it, and
    /// the stride and count of each further dimension.
    pub(super) fn sweep(
        &self,
        group: &Group,
        widest: i64,
        window: Window,
    ) -> (f64, Vec<usize>, Vec<(i64, f64)>) {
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

        // Loops that leave no whole line out make one run of bytes. The others are dimensions.
        let (mut run, mut in_run, mut dimensions) = (0.0, Vec::new(), Vec::<(i64, f64)>::new());
        for depth in swept {
            let (stride, trips) = (group.strides[depth], trips(depth));
            match dimensions.last_mut() {
                None if (stride as f64) < run + (widest + self.line) as f64 => {
                    run += (trips - 1.0) * stride as f64;
                    in_run.push(depth);
                }
                Some((finer, count))
                    if stride % *finer == 0 && (stride / *finer) as f64 <= *count =>
                {
                    *count += (trips - 1.0) * (stride / *finer) as f64
                }
                _ => dimensions.push((stride, trips)),
            }
        }
        (run, in_run, dimensions)
    }

    /// On average over the places in a line at which the window can start.
    pub fn lines(&self, group: &Group, members: &[Member], window: Window) -> f64 {
        let members = members.iter().filter(|member| member.depth >= window.depth);
        let Some(widest) = members.clone().map(|member| member.bytes).max() else { return 0.0 };
        let (run, in_run, dimensions) = self.sweep(group, widest, window);
        let moves_start = |depth: &usize| *depth <= window.depth || !in_run.contains(depth);
        let grain = (0..self.trips.len())
            .filter(moves_start)
            .map(|depth| group.strides[depth])
            .fold(self.line, gcd);

        let origin = group.members[0].offset;
        let block = |member: &Member| {
            let (mut rest, mut block) =
                (member.offset - origin, Block::with_capacity(dimensions.len() + 1));
            for &(stride, count) in dimensions.iter().rev() {
                let steps = (rest + stride / 2).div_euclid(stride);
                rest -= steps * stride;
                block.push((steps as f64, steps as f64 + count));
            }
            let (start, grain) = ((origin + rest) as f64, grain as f64);
            let end = ((start + run + member.bytes as f64) / grain).ceil() * grain;
            block.push(((start / grain).floor() * grain, end + self.line as f64 - grain));
            block
        };
        let blocks: Vec<Block> = members.map(block).collect();
        let widest_run = dimensions.first().map_or(f64::INFINITY, |&(stride, _)| stride as f64);
        volume(&mut blocks.iter().map(Vec::as_slice).collect::<Vec<_>>(), widest_run)
            / self.line as f64
    }
}

/// Of a union of blocks. In the last dimension no more than `widest_run` counts.
fn volume(blocks: &mut [&[(f64, f64)]], widest_run: f64) -> f64 {
    if blocks.first().is_none_or(|block| block.len() == 1) {
        blocks.sort_by(|a, b| a[0].0.total_cmp(&b[0].0));
        let add = |(sum, reached): (f64, f64), block: &&[(f64, f64)]| {
            (sum + (block[0].1 - block[0].0.max(reached)).max(0.0), reached.max(block[0].1))
        };
        return blocks.iter().fold((0.0, f64::NEG_INFINITY), add).0.min(widest_run);
    }
    let mut edges: Vec<f64> = blocks.iter().flat_map(|block| [block[0].0, block[0].1]).collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    let slab = |pair: &[f64]| {
        let covering = blocks.iter().filter(|block| block[0].0 <= pair[0] && pair[1] <= block[0].1);
        (pair[1] - pair[0])
            * volume(&mut covering.map(|block| &block[1..]).collect::<Vec<_>>(), widest_run)
    };
    edges.windows(2).map(slab).sum()
}
