//! Fuzzes the readers of the memory that a program shares with eaves, as if the program had
//! overwritten parts of it.

use std::hint::black_box;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use eaves_count::{Library, Plan, Request, Source};
use eaves_shared_counts::SharedCounts;
use eaves_shared_profile::{
    BlockHead, CHUNK_WORDS, Flow, InstructionRecord, SharedProfile, SiteTally,
};

/// Seed inputs, which change only a word that is not read. Each store is encoded in 12 bytes.
pub const SCRIBBLES: &[&str] =
    &["\x02\0\0\0\0\0\0\0\0\0\0\0", "\x02\0\0\0\0\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\0\0\0\0\0x"];

const PID: u32 = 1000;

fn zeroed(words: usize) -> Vec<AtomicU64> {
    (0..words).map(|_| AtomicU64::new(0)).collect()
}

/// Overwrites words that are in use, or their neighbours. The new value is arbitrary, another word's
/// offset or value, or the old value with bits flipped.
fn corrupt(memory: &[AtomicU64], input: &[u8]) {
    let used = Vec::from_iter((0..memory.len()).filter(|&at| memory[at].load(Relaxed) != 0));
    for &[low, high, distance, mode, ref value @ ..] in input.as_chunks::<12>().0 {
        let (at, value) =
            (usize::from(u16::from_le_bytes([low, high])), u64::from_le_bytes(*value));
        let other = used[value as usize % used.len()];
        let word = &memory[(used[at % used.len()] + usize::from(distance % 16)) % memory.len()];
        let values = [value, other as u64, memory[other].load(Relaxed), word.load(Relaxed) ^ value];
        word.store(values[usize::from(mode % 4)], Relaxed);
    }
}

pub fn shared_counts(input: &[u8]) -> Option<()> {
    thread_local! {
        static PLANNED: [Plan; 2] = [(Source::Os, "OS"), (Source::Exact, "FLOPS_DP")].map(|(source, group)| {
            let groups = vec![Library::new(&[]).load(group).unwrap()];
            let request = Request { groups, source: Some(source), markers: true, ..Request::default() };
            Plan::new(request, || unreachable!("no PMU is asked for")).unwrap()
        });
    }
    let memory = zeroed(10_000);
    let fill = |shared_counts: SharedCounts| {
        shared_counts.header().marked_processes.set(1);
        for (pid, threads) in [(PID, 2), (PID, 1), (PID + 9, 1)] {
            let process = shared_counts.add_process(pid).unwrap();
            for tid in pid..pid + threads {
                let thread = shared_counts.add_thread(process, tid, 1).unwrap();
                thread.set_last_sample(&[5; _], u64::MAX);
                for (name, is_wide) in [("solve", false), ("a longer name", true)] {
                    let region =
                        shared_counts.add_region(thread, name.as_bytes(), is_wide).unwrap();
                    region.commit(&shared_counts, 2, 1000, std::iter::repeat(7));
                }
            }
        }
        corrupt(&memory, input);
    };
    let (regions, _) =
        PLANNED.with(|plans| eaves_count::recount(&plans[input.len() % 2], PID, &memory, fill))?;
    // The run took a second, whatever the shared counts say. Only the engine's part may be taken out.
    let (seconds, is_native) = (regions[0].total[1].value(), input.len().is_multiple_of(2));
    assert!(if is_native { seconds == Some(1.0) } else { seconds <= Some(1.0) }, "{seconds:?}");
    let threads = regions.iter().flat_map(|region| &region.threads);
    assert!(threads.flat_map(|it| it.figures[1].value()).all(|seconds| seconds < 1e4));
    regions.get(1).map(drop)
}

pub fn shared_profile(input: &[u8]) -> Option<()> {
    let memory = zeroed(size_of::<eaves_shared_profile::Header>() / 8 + 3 * CHUNK_WORDS);
    let shared_profile = SharedProfile::create(&memory, 7)?;
    let module = shared_profile.add_module(b"/a/program")?;
    for (address, flow) in [(16, Flow::Next), (24, Flow::Branch), (32, Flow::Return)] {
        let head = BlockHead { module, address, flow, target: 16, is_waiting: false };
        shared_profile.add_block(
            &head,
            &[InstructionRecord { bytes: 4, ..Default::default() }; 2],
            &[],
        )?;
    }
    shared_profile.add_chunk(0, 0)?[0].set(9);
    corrupt(&memory, input);
    black_box(shared_profile.hierarchy());
    for (count, block) in shared_profile.blocks().enumerate() {
        assert!(count < memory.len(), "the list has a cycle");
        let block = block?;
        black_box((block.instructions().count(), block.sites().count()));
        black_box(shared_profile.module_path(block.head.module)?.count());
        for chunk in shared_profile
            .used_thread_slots()
            .filter_map(|slot| shared_profile.chunk(slot, block.place))
        {
            black_box(SiteTally::over(&chunk[block.place as usize % CHUNK_WORDS..]));
        }
    }
    Some(())
}
