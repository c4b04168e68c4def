//! Checks the policies against arithmetic, and every fast path against [`Core::access`].

use proptest::prelude::*;

use super::AccessType::{Fill, Flush, Load, Modify, Store};
use super::*;

const KIB: u64 = 1024;
const LEVELS: [Level; 3] =
    [Level::new(32 * KIB, 8), Level::new(256 * KIB, 8), Level::new(2560 * KIB, 20)];

fn storage(change: impl FnOnce(&mut [Level; 3]), cores: usize) -> Storage {
    let mut levels = LEVELS;
    change(&mut levels);
    Storage::new(Hierarchy::new(64, &levels).unwrap(), cores)
}

/// Returns the lines loaded and evicted per line of one array, in the last of four sweeps over
/// arrays of `bytes` each.
fn steady(core: &Core<'_>, bytes: u64, arrays: &[AccessType]) -> [[f64; 3]; 2] {
    let mut traffic = Traffic::default();
    for _ in 0..4 {
        traffic = Traffic::default();
        for offset in (0..bytes).step_by(64) {
            for (array, &access_type) in arrays.iter().enumerate() {
                core.access(array as u64 * bytes + offset, 64, access_type, &mut traffic);
            }
        }
    }
    [traffic.loaded, traffic.evicted].map(|lines| lines.map(|n| n as f64 * 64.0 / bytes as f64))
}

const TRIAD: [AccessType; 4] = [Load, Load, Load, Store];

#[test]
fn a_triad_moves_five_lines_down_to_the_level_that_holds_it() {
    for (kib, boundaries) in [(4, 0), (32, 1), (256, 2), (2048, 3)] {
        let crossing = |lines| [0, 1, 2].map(|level| if level < boundaries { lines } else { 0.0 });
        let found = steady(&storage(|_| (), 1).core(0), kib * KIB, &TRIAD);
        assert_eq!(found, [crossing(4.0), crossing(1.0)], "{kib}");
    }
}

#[test]
fn stores_that_do_not_allocate_load_nothing() {
    let claimed = steady(&storage(|_| (), 1).core(0), 2048 * KIB, &[Load, Fill]);
    assert_eq!(claimed, [[1.0; 3], [1.0; 3]]);
    let last_claims = storage(|levels| levels[2].write_allocate = false, 1);
    assert_eq!(steady(&last_claims.core(0), 2048 * KIB, &TRIAD), [[4.0, 4.0, 3.0], [1.0; 3]]);
}

#[test]
fn a_non_temporal_store_bypasses_the_caches_and_a_flush_writes_back() {
    let (storage, mut traffic) = (storage(|_| (), 1), Traffic::default());
    for access_type in [Load, AccessType::NonTemporalStore, Store, Flush, Flush, Load] {
        storage.core(0).access(0, 64, access_type, &mut traffic);
    }
    assert_eq!(traffic, Traffic { loaded: [3; 3], evicted: [1; 3], non_temporal_bytes: 64 });
}

#[test]
fn a_victim_cache_takes_clean_lines_and_adds_to_the_capacity() {
    let victim = || storage(|levels| levels[2].victim = true, 1);
    assert_eq!(steady(&victim().core(0), 2048 * KIB, &TRIAD), [[4.0; 3], [1.0, 4.0, 1.0]]);
    let both = (2560 + 128) * KIB;
    assert_eq!(steady(&victim().core(0), both, &[Modify]), [[1.0, 1.0, 0.0], [1.0, 1.0, 0.0]]);
    assert_eq!(steady(&storage(|_| (), 1).core(0), both, &[Modify])[0], [1.0; 3]);
}

#[test]
fn cores_share_a_level_with_their_neighbours_and_processes_do_not_share_lines() {
    let storage = storage(|levels| levels[2].cores = 2, 3);
    let mut stranger = storage.core(1);
    stranger.set_address_space(1);
    let loads = [storage.core(0), storage.core(1), storage.core(2), stranger].map(|core| {
        let mut traffic = Traffic::default();
        core.access(60, 8, Load, &mut traffic);
        traffic.loaded
    });
    assert_eq!(loads, [[2, 2, 2], [2, 2, 0], [2, 2, 2], [2, 2, 2]]);
}

#[test]
fn lines_at_a_large_power_of_two_apart_do_not_alias() {
    let (storage, mut traffic) = (storage(|_| (), 1), Traffic::default());
    for multiple in 0..1024 {
        storage.core(0).access((multiple << 37) + 4096, 8, Load, &mut traffic);
        storage.core(0).access(4096, 8, Load, &mut traffic);
    }
    assert_eq!(traffic.loaded, [1024; 3]);
}

#[test]
fn a_sweep_across_a_multiple_of_128_gib_leaves_the_lines_that_it_touched() {
    for stride in [8, -8, 24, 192, -192] {
        let address = ((5 << 37) - 50 * stride - 4) as u64;
        let (storage, walk) =
            (storage(|_| (), 1), [Stream { address, bytes: 8, stride, access_type: Load }]);
        let swept = storage
            .core(0)
            .simulate(None, Traffic::default(), StridedLoop { streams: &walk, iterations: 100 })
            .loaded[0];
        let touched = (0..100).flat_map(|step| [0, 7].map(|byte| (walk[0].at(step) + byte) / 64));
        assert_eq!(swept as usize, touched.collect::<std::collections::HashSet<_>>().len());
        assert_eq!(
            StridedLoop { streams: &walk, iterations: 100 }.by_stream(&storage.core(0))[0].loaded,
            [0; 3]
        );
    }
}

#[test]
fn shapes_that_cannot_be_simulated_are_refused() {
    let refusal = |line, levels: &[Level]| Hierarchy::new(line, levels).unwrap_err();
    assert_eq!(refusal(64, &[]), HierarchyError::Depth(0));
    assert_eq!(refusal(48, &LEVELS), HierarchyError::Line(48));
    assert_eq!(refusal(64, &[Level::new(KIB, 0)]), HierarchyError::Ways { level: 1, ways: 0 });
    assert_eq!(refusal(64, &[Level::new(64, 8)]), HierarchyError::Size { level: 1, bytes: 64 });
    assert_eq!(refusal(64, &[Level::new(48 * KIB, 8)]), HierarchyError::FirstLevel);
}

struct StridedLoop<'a> {
    streams: &'a [Stream],
    iterations: u64,
}

impl<O: Observer> Workload<O> for StridedLoop<'_> {
    #[inline(always)]
    fn run<V: Simd>(self, pipeline: &mut Pipeline<'_, V, O>) {
        pipeline.strided_loop(self.streams.len(), |index| self.streams[index], self.iterations, 0);
    }
}

/// Loops of one stream each, whose access id is their index.
impl<O: Observer> Workload<O> for Vec<StridedLoop<'_>> {
    #[inline(always)]
    fn run<V: Simd>(self, pipeline: &mut Pipeline<'_, V, O>) {
        for (access_id, StridedLoop { streams, iterations }) in (0..).zip(self) {
            pipeline.strided_loop(1, |_| streams[0], iterations, access_id);
        }
    }
}

impl StridedLoop<'_> {
    /// Simulates the loop access by access, as the reference.
    fn by_stream(&self, core: &Core<'_>) -> Vec<Traffic> {
        let mut traffic = vec![Traffic::default(); self.streams.len()];
        for iteration in 0..self.iterations as i64 {
            for (it, traffic) in self.streams.iter().zip(&mut traffic) {
                let address = it.address.wrapping_add_signed(iteration * it.stride);
                core.access(address, it.bytes, it.access_type, traffic);
            }
        }
        traffic
    }
}

fn sum(parts: &[Traffic]) -> Traffic {
    let mut sum = Traffic::default();
    for (part, level) in parts.iter().flat_map(|part| (0..MAX_LEVELS).map(move |it| (part, it))) {
        sum.loaded(level, part.loaded[level]);
        sum.evicted(level, part.evicted[level]);
    }
    parts.iter().for_each(|part| sum.streamed(part.non_temporal_bytes));
    sum
}

/// Replays packed words from `start` on. An escape word flushes the line at its address.
struct Replay<'a> {
    words: &'a [u64],
    start: usize,
}

impl<O: Observer> Workload<O> for Replay<'_> {
    #[inline(always)]
    fn run<V: Simd>(self, pipeline: &mut Pipeline<'_, V, O>) {
        let mut done = self.start + pipeline.replay(&self.words[self.start..], self.start as u32);
        while let Some(&word) = self.words.get(done) {
            pipeline.access(PackedAccess(word).address(), 1, Flush, done as u32);
            done += 1 + pipeline.replay(&self.words[done + 1..], done as u32 + 1);
        }
    }
}

/// Keeps the traffic of each access id apart.
#[derive(Debug, PartialEq)]
struct ByAccess {
    traffic: Vec<Traffic>,
    current: usize,
}

impl ByAccess {
    fn new(accesses: usize) -> Self {
        Self { traffic: vec![Traffic::default(); accesses], current: 0 }
    }
}

impl Observer for ByAccess {
    const NEEDS_ACCESS_IDS: bool = true;

    fn attribute_to(&mut self, access_id: u32) {
        self.current = access_id as usize;
    }

    fn loaded(&mut self, level: usize, lines: u64) {
        self.traffic[self.current].loaded(level, lines);
    }

    fn evicted(&mut self, level: usize, lines: u64) {
        self.traffic[self.current].evicted(level, lines);
    }

    fn streamed(&mut self, bytes: u64) {
        self.traffic[self.current].streamed(bytes);
    }
}

#[test]
fn a_strided_loop_has_conflict_misses_when_its_streams_share_a_set() {
    let loads = |streams: u64, distance: u64| {
        let stream = |n| Stream { address: n * distance, bytes: 8, stride: 8, access_type: Load };
        let streams: Vec<_> = (0..streams).map(stream).collect();
        storage(|_| (), 1)
            .core(0)
            .simulate(None, Traffic::default(), StridedLoop { streams: &streams, iterations: 800 })
            .loaded[0]
    };
    assert_eq!([loads(8, 1 << 20), loads(9, 1 << 20), loads(9, 1 << 20 | 512)], [800, 7200, 900]);
}

/// With eight ways, the line is evicted once eight other lines come between two of its accesses.
#[test]
fn a_loop_invariant_line_in_a_contended_set_misses_each_time_or_once() {
    let own_misses = |others: u64| {
        let stream = |n, stride| Stream { address: n << 24, bytes: 8, stride, access_type: Load };
        let streams: Vec<_> = (1..=others).map(|n| stream(n, 4096)).chain([stream(0, 0)]).collect();
        let tallies = ByAccess::new(streams.len());
        storage(|_| (), 1)
            .core(0)
            .simulate(None, tallies, StridedLoop { streams: &streams, iterations: 500 })
            .traffic[others as usize]
            .loaded[0]
    };
    assert_eq!([own_misses(7), own_misses(8)], [1, 500]);
}

proptest! {
    #![proptest_config(eaves_testkit::seeded())]

    #[test]
    fn a_group_has_the_lines_of_its_addresses(shift in 4..=10u32, address: u64, step: i64, smaller in 0..64u32) {
        let hierarchy = Hierarchy::new(1 << shift, &[Level::new(64 * KIB, 8)]).unwrap();
        let (lines, step) = (Storage::new(hierarchy, 1).core(0).lines, step >> smaller);
        let at = |lane: usize| address.wrapping_add_signed(step.wrapping_mul(lane as i64));
        let found = lines.entries_along::<simd::Group>(address, step);
        let is_in_zone = |&lane: &usize| at(lane) ^ address < lines.zone_bytes();
        for lane in (0..simd::LANES).take_while(is_in_zone) {
            prop_assert_eq!(found[lane], lines.entry(at(lane)));
        }
    }

    /// By Mattson's stack algorithm, a line hits if its reuse distance within its set is below the
    /// associativity.
    #[test]
    fn misses_follow_from_reuse_distances(
        ways in 1..14u32,
        accesses in prop::collection::vec((0..80u64, any::<bool>()), 0..400),
    ) {
        let level = Level::new(4 * 64 * u64::from(ways), ways);
        let storage = Storage::new(Hierarchy::new(64, &[level]).unwrap(), 1);
        let (mut traffic, mut misses) = (Traffic::default(), 0);
        for (index, &(line, writes)) in accesses.iter().enumerate() {
            storage.core(0).access(64 * line + 8, 8, if writes { Store } else { Load }, &mut traffic);
            let earlier = || accesses[..index].iter().rev().map(|&(other, _)| other);
            let since = earlier().take_while(|&other| other != line);
            let rivals: std::collections::HashSet<_> = since.filter(|other| other % 4 == line % 4).collect();
            misses += u64::from(!earlier().any(|other| other == line) || rivals.len() >= ways as usize);
        }
        prop_assert_eq!(traffic.loaded[0], misses);
    }

    /// With one stream the order of lines is the same both ways, so all traffic must be.
    #[test]
    fn groups_of_lines_change_the_caches_as_single_lines_do(
        ways in 1..19u32,
        loops in prop::collection::vec((90_000..110_000u64, prop_oneof![-64..64i64, -600..600i64], prop_oneof![1..3u64, 3..300u64], any::<bool>()), 0..30),
    ) {
        let levels = [Level::new(16 * 64 * u64::from(ways), ways), LEVELS[1]];
        let [swept, portable, single] = [(); 3].map(|()| Storage::new(Hierarchy::new(64, &levels).unwrap(), 1));
        let stream = |&(address, stride, _, writes)| [Stream { address, bytes: 1, stride, access_type: if writes { Store } else { Load } }];
        let streams: Vec<_> = loops.iter().map(stream).collect();
        let sweeps = || streams.iter().zip(&loops).map(|(streams, &(_, _, iterations, _))| StridedLoop { streams, iterations }).collect::<Vec<_>>();
        let expected: Vec<_> = sweeps().iter().map(|it| it.by_stream(&single.core(0))[0]).collect();
        let tallies = || ByAccess::new(loops.len());
        prop_assert_eq!(&swept.core(0).simulate(None, tallies(), sweeps()).traffic, &expected);
        prop_assert_eq!(&portable.core(0).simulate_with::<simd::Group, _>(None, tallies(), sweeps()).traffic, &expected);
    }

    /// Long loops create set ranges. Short loops, flushes and non-temporal stores split them.
    #[test]
    fn runs_of_lines_move_what_single_lines_move(
        (first_sets, second_sets, third_sets) in (prop::sample::select(&[8u64, 64]), prop::sample::select(&[16u64, 64, 96, 128]), prop::sample::select(&[48u64, 128, 160, 256])),
        (second_ways, third_ways, victim, depth) in (prop_oneof![2..5u32, 9..17u32], prop_oneof![1..5u32, 9..25u32], any::<bool>(), prop_oneof![1 => Just(2usize), 4 => Just(3)]),
        loops in prop::collection::vec((prop_oneof![0..40u64, 0..4000u64], prop_oneof![1..12u64, 12..300u64, 300..1500u64], 0..9usize), 1..16),
    ) {
        let level = |sets: u64, ways: u32| Level::new(sets * 64 * u64::from(ways), ways);
        let levels = [level(first_sets, 2), level(second_sets, second_ways), Level { victim, ..level(third_sets, third_ways) }];
        let [swept, portable, totals_only, single] = [(); 4].map(|()| Storage::new(Hierarchy::new(64, &levels[..depth]).unwrap(), 1));
        let kinds = [(64, Load), (64, Load), (64, Store), (64, Store), (-64, Load), (-64, Modify), (192, Store), (64, AccessType::NonTemporalStore), (448, Flush)];
        let stream = |&(line, _, kind): &(u64, u64, usize)| [Stream { address: (1 << 20) + 64 * line, bytes: 64, stride: kinds[kind].0, access_type: kinds[kind].1 }];
        let streams: Vec<_> = loops.iter().map(stream).collect();
        let sweeps = || streams.iter().zip(&loops).map(|(streams, &(_, iterations, _))| StridedLoop { streams, iterations }).collect::<Vec<_>>();
        let expected: Vec<_> = sweeps().iter().map(|it| it.by_stream(&single.core(0))[0]).collect();
        let tallies = || ByAccess::new(loops.len());
        prop_assert_eq!(&swept.core(0).simulate(None, tallies(), sweeps()).traffic, &expected);
        prop_assert_eq!(&portable.core(0).simulate_with::<simd::Group, _>(None, tallies(), sweeps()).traffic, &expected);
        prop_assert_eq!(totals_only.core(0).simulate(None, Traffic::default(), sweeps()), sum(&expected));
    }

    #[test]
    fn a_strided_loop_loads_what_its_accesses_load(
        shapes in prop::collection::vec((0..4096u64, 1..100u64, -150..150i64, 0..3usize), 1..7),
        iterations in 0..600u64,
    ) {
        let stream = |(array, (offset, bytes, stride, access_type)): (u64, (u64, _, _, usize))| Stream {
            address: (array << 20) + offset, bytes, stride, access_type: [Load, Store, Modify][access_type],
        };
        let streams: Vec<_> = (1..).zip(shapes).map(stream).collect();
        let strided_loop = StridedLoop { streams: &streams, iterations };
        let expected = sum(&strided_loop.by_stream(&storage(|_| (), 1).core(0))).loaded;
        prop_assert_eq!(storage(|_| (), 1).core(0).simulate(None, Traffic::default(), strided_loop).loaded, expected);
    }

    /// The loop has strided streams that may share lines, a dense one that crosses their sets, and
    /// loop-invariant ones.
    #[test]
    fn repeating_a_period_moves_what_its_accesses_move(
        (sets, ways) in (prop::sample::select(&[8u64, 64]), prop_oneof![Just(8u32), 1..17u32]),
        stride_in_lines in prop::sample::select(&[-4096i64, -2048, 1024, 4096, 6144, 65536]),
        strided in prop::collection::vec((0..3u64, -6..6i64, 40..80u64, any::<bool>()), 1..6),
        invariant in prop::collection::vec((0..4u64, 0..400i64, 0..200u64, any::<bool>()), 0..3),
        crossing in prop::option::of((0..4096u64, prop_oneof![-24..0i64, 1..24i64], any::<bool>())),
        iterations in 40..900u64,
    ) {
        let stream = |array: u64, rows: i64, offset: u64, stride, writes| Stream {
            address: ((array + 1) << 27).wrapping_add_signed(rows * stride_in_lines) + offset,
            bytes: 8,
            stride,
            access_type: if writes { Store } else { Load },
        };
        let mut streams: Vec<_> = strided.iter().map(|&(array, rows, offset, writes)| stream(array, rows, offset, stride_in_lines, writes)).collect();
        streams.extend(invariant.iter().map(|&(array, rows, offset, writes)| stream(array, rows, offset, 0, writes)));
        streams.extend(crossing.map(|(offset, stride, writes)| stream(5, 0, offset, stride, writes)));
        let levels = [Level::new(sets * 64 * u64::from(ways), ways), LEVELS[1], Level { victim: true, ..LEVELS[2] }];
        let [swept, single] = [(); 2].map(|()| Storage::new(Hierarchy::new(64, &levels).unwrap(), 1));
        // The second pass starts from what the first has left.
        for _ in 0..2 {
            let (strided_loop, tallies) = (StridedLoop { streams: &streams, iterations }, ByAccess::new(streams.len()));
            let expected = strided_loop.by_stream(&single.core(0));
            prop_assert_eq!(swept.core(0).simulate(None, tallies, strided_loop).traffic, expected);
        }
    }

    /// The filter, the timestamps and the queue must not attribute any line to another access.
    #[test]
    fn packed_words_move_what_single_accesses_move(
        (line, sets, ways) in (prop::sample::select(&[16u32, 64, 1024]), prop::sample::select(&[1u64, 4, 8, 16, 64, 128]), prop_oneof![Just(8u32), 1..20u32]),
        (victim, write_allocate) in (prop::bool::weighted(0.2), prop::bool::weighted(0.8)),
        (second_ways, third_ways, third_is_victim) in (1..20u32, 1..65u32, any::<bool>()),
        (timestamps, seed) in (any::<bool>(), any::<u64>()),
    ) {
        const WORDS: u32 = 2000;
        let set_bytes = u64::from(line * ways);
        let levels = [
            Level { write_allocate, ..Level::new(sets * set_bytes, ways) },
            Level { victim, ..Level::new(sets * u64::from(line * second_ways), second_ways) },
            Level { victim: third_is_victim, ..Level::new(3 * sets * u64::from(line * third_ways), third_ways) },
        ];
        let storages = [(); 5].map(|()| Storage::new(Hierarchy::new(line, &levels).unwrap(), 1));
        let [single, fast, portable, totals_only, without_markers] = storages.each_ref().map(|storage| storage.core(0));
        let mut state = seed;
        let mut below = |limit: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % limit
        };
        let tallies = || ByAccess::new(WORDS as usize);
        let (mut words, mut expected, mut offset) = (Vec::new(), tallies(), 0);
        for access_id in 0..WORDS {
            // Lines that are 2¹⁵ apart share a predicted slot, and those 2³² apart share their low
            // bits too.
            let far = below(2) * (u64::from(line) << [15, 32][seed as usize % 2]);
            offset = if below(3) == 0 { offset } else { below(sets * set_bytes) + far };
            let (address, bytes) = (0x7ffd_1234_0000 + offset, 1 + below(8) as u32);
            let access_type = match below(300) { 0 => Flush, 1..90 => Store, _ => Load };
            let word = PackedAccess::access(address, bytes, access_type == Store, below(1 << PackedAccess::PAYLOAD_BITS) as u32).0;
            expected.attribute_to(access_id);
            if below(8) == 0 {
                words.push(PackedAccess::marker(address).0);
            } else if access_type == Flush {
                words.push(word | PackedAccess::ESCAPE);
                single.access(address, 1, Flush, &mut expected);
            } else {
                words.push(word);
                single.access(address, bytes.into(), access_type, &mut expected);
            }
        }
        // There are two workloads, because the timestamp layout holds L1 between them.
        let [mut own, mut portable_own] = [(); 2].map(|()| timestamps.then(TimestampL1::new));
        let (mut found, mut portably_found) = (tallies(), tallies());
        for (start, end) in [(0, 1100), (1100, words.len())] {
            found = fast.simulate(own.as_deref_mut(), found, Replay { words: &words[..end], start });
            portably_found = portable.simulate_with::<simd::Group, _>(portable_own.as_deref_mut(), portably_found, Replay { words: &words[..end], start });
        }
        prop_assert!(found.traffic == expected.traffic && portably_found.traffic == expected.traffic);

        // For an observer that needs only totals, a store may stand for the load before it.
        let total = |core: &Core<'_>, words| core.simulate(timestamps.then(TimestampL1::new).as_deref_mut(), Traffic::default(), Replay { words, start: 0 });
        prop_assert_eq!(total(&totals_only, &words), sum(&expected.traffic));
        let accesses: Vec<_> = words.iter().copied().filter(|&word| !PackedAccess(word).is_marker()).collect();
        prop_assert_eq!(total(&without_markers, &accesses), sum(&expected.traffic));
    }
}
