use proptest::prelude::*;

use super::Intent::{Fill, Flush, Load, Modify, Store};
use super::*;

const KIB: u64 = 1024;
const LEVELS: [Level; 3] =
    [Level::new(32 * KIB, 8), Level::new(256 * KIB, 8), Level::new(2560 * KIB, 20)];

fn storage(change: impl FnOnce(&mut [Level; 3]), cores: usize) -> Storage {
    let mut levels = LEVELS;
    change(&mut levels);
    Storage::new(Hierarchy::new(64, &levels).unwrap(), cores)
}

/// Lines loaded and evicted for each line of one array, in the last of four sweeps over arrays of
/// `bytes` each.
fn steady(core: &Core<'_>, bytes: u64, arrays: &[Intent]) -> [[f64; 3]; 2] {
    let mut traffic = Traffic::default();
    for _ in 0..4 {
        traffic = Traffic::default();
        for offset in (0..bytes).step_by(64) {
            for (array, &intent) in arrays.iter().enumerate() {
                core.access(array as u64 * bytes + offset, 64, intent, &mut traffic);
            }
        }
    }
    [traffic.loaded, traffic.evicted].map(|lines| lines.map(|n| n as f64 * 64.0 / bytes as f64))
}

const TRIAD: [Intent; 4] = [Load, Load, Load, Store];

#[test]
fn a_triad_moves_five_lines_down_to_the_level_that_holds_it() {
    for sampled in [false, true] {
        for (kib, boundaries) in [(4, 0), (32, 1), (256, 2), (2048, 3)] {
            let storage = storage(|_| (), 1);
            let mut core = storage.core(0);
            assert!(!sampled || core.sample_sets());
            let crossing =
                |lines| [0, 1, 2].map(|level| if level < boundaries { lines } else { 0.0 });
            assert_eq!(steady(&core, kib * KIB, &TRIAD), [crossing(4.0), crossing(1.0)], "{kib}");
        }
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
    for intent in [Load, Intent::Stream, Store, Flush, Flush, Load] {
        storage.core(0).access(0, 64, intent, &mut traffic);
    }
    assert_eq!(traffic, Traffic { loaded: [3; 3], evicted: [1; 3], streamed_bytes: 64 });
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
fn sampling_is_even_for_power_of_two_strides() {
    for stride in [64, 128, 512, 1024, 2048] {
        let (storage, mut traffic) = (storage(|_| (), 1), Traffic::default());
        let mut core = storage.core(0);
        core.sample_sets();
        (0..4096).for_each(|row| core.access(row * stride + 192, 8, Load, &mut traffic));
        assert_eq!(traffic.loaded, [4096; 3], "{stride}");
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

/// A loop, simulated as a sweep or access by access.
struct Loop<'a>(&'a [Stream], u64, bool);

impl Job for Loop<'_> {
    type Output = Traffic;

    #[inline(always)]
    fn run(self, port: Port<'_>) -> Traffic {
        let (Self(streams, iterations, as_sweep), mut traffic) = (self, Traffic::default());
        if as_sweep {
            port.sweep(streams.len(), |index| streams[index], iterations, &mut traffic);
        }
        for iteration in (0..iterations as i64).filter(|_| !as_sweep) {
            for it in streams {
                let address = it.address.wrapping_add_signed(iteration * it.stride);
                port.access(address, it.bytes, it.intent, &mut traffic);
            }
        }
        traffic
    }
}

#[test]
fn a_sweep_sees_streams_that_crowd_one_set() {
    let loads = |streams: u64, distance: u64| {
        let stream = |n| Stream { address: n * distance, bytes: 8, stride: 8, intent: Load };
        let streams: Vec<_> = (0..streams).map(stream).collect();
        storage(|_| (), 1).core(0).work(Loop(&streams, 800, true)).loaded[0]
    };
    assert_eq!([loads(8, 1 << 20), loads(9, 1 << 20), loads(9, 1 << 20 | 512)], [800, 7200, 900]);
}

proptest! {
    #![proptest_config(eaves_testkit::seeded())]

    /// Mattson's rule: a line hits if fewer other lines of its set than there are ways came since.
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
        ways in 1..14u32,
        loops in prop::collection::vec((9000..30_000u64, -64..64i64, 3..140u64, any::<bool>()), 0..60),
    ) {
        let levels = [Level::new(16 * 64 * u64::from(ways), ways), LEVELS[1]];
        let [swept, portable, single] = [(); 3].map(|()| Storage::new(Hierarchy::new(64, &levels).unwrap(), 1));
        for (address, stride, iterations, writes) in loops {
            let streams = &[Stream { address, bytes: 1, stride, intent: if writes { Store } else { Load } }];
            let expected = single.core(0).work(Loop(streams, iterations, false));
            prop_assert_eq!(swept.core(0).work(Loop(streams, iterations, true)), expected);
            prop_assert_eq!(Loop(streams, iterations, true).run(portable.core(0).port()), expected);
        }
    }

    #[test]
    fn a_sweep_loads_what_its_accesses_load(
        shapes in prop::collection::vec((0..4096u64, 1..100u64, -150..150i64, 0..3usize), 1..7),
        iterations in 0..600u64,
    ) {
        let stream = |(array, (offset, bytes, stride, intent)): (u64, (u64, _, _, usize))| Stream {
            address: (array << 20) + offset, bytes, stride, intent: [Load, Store, Modify][intent],
        };
        let streams: Vec<_> = (1..).zip(shapes).map(stream).collect();
        let loaded = |as_sweep| storage(|_| (), 1).core(0).work(Loop(&streams, iterations, as_sweep)).loaded;
        prop_assert_eq!(loaded(true), loaded(false));
    }
}
