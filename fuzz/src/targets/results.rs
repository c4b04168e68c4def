//! Fuzz targets for what programs write: snapshots, saved results, reports and messages.

use std::hint::black_box;
use std::path::Path;

use eaves_job::{Job, Merger};
use eaves_likwid::library::{marker_file, wire::Question};
use eaves_model::incore::mca;
use eaves_mpi::net::{ToAgent, ToCoordinator, take_frame};
use eaves_report::diff::{BuiltInFigures, Gate, compare};
use eaves_sample::maps::{Files, Maps};
use eaves_text::decode_typed;
use eaves_topo::{AvailableMemory, Machine, Root};

use super::accepted;

pub const MESSAGES: &[&str] = &[
    "{\"version\":1,\"body\":{\"set\":[{\"limits\":{\"policy\":0,\"min_khz\":1,\"max_khz\":2}}]}}\n",
    "{\"version\":1,\"body\":{\"read\":[{\"powercap\":{\"zone\":0,\"part\":1}}]}}\n",
    r#"{"Done":{"status":1,"error":"x"}}"#,
    r#"{"Survey":{"ranks":["N"],"helpers":null}}"#,
    "\x08\0\0\0f\x002\x007\x008\0",
    "2 2 1\n0:a-0\n1:z-0\n0 0 4 3 1.5e-01 2 1e3 nan\n1 0 5 1 2e0 2 7 8\n",
];

pub fn snapshot(input: &[u8]) -> Option<()> {
    let root = accepted(Root::of_snapshot(Path::new("s"), input))?;
    black_box(AvailableMemory::read(&root));
    let machine = accepted(Machine::read(&root))?;
    for expression in ["N", "S:scatter", "E:M0:2:1:2", "C0:cores", "near:nic0"] {
        let cpus = accepted(machine.select(expression)).map_or(Vec::new(), |it| it.cpus);
        assert!(cpus.iter().all(|&cpu| machine.limits.allowed.contains(cpu)));
    }
    Some(())
}

pub fn result(input: &[u8]) -> Option<()> {
    let text = decode_typed(input);
    black_box(accepted(Job::read("f", &text)));
    let document = accepted(eaves_report::Document::parse("f", &text))?;
    let gate = Gate { threshold: Some(0.0), ..Gate::default() };
    let diff = compare(&document, &document, &gate, &BuiltInFigures::default());
    assert!(diff.changes.iter().all(|change| !change.fails));
    Some(())
}

pub fn rank(input: &[u8]) -> Option<()> {
    let mut merger = Merger::new(input.len().is_multiple_of(2));
    accepted(merger.add("f", &decode_typed(input)))?;
    accepted(merger.add("other", include_str!("../../../tests/data/stored/1/ranks/1.json")));
    let written = serde_json::to_string(&merger.finish(|_| None)?).unwrap();
    serde_json::from_str::<Job>(&written).unwrap();
    Some(())
}

/// Fuzzes the messages of the root helper, MPI jobs and LIKWID's library, and LIKWID's marker files.
pub fn messages(input: &[u8]) -> Option<()> {
    let understood = [
        eaves_helper::receive::<eaves_helper::Request>(&mut &input[..]).is_ok(),
        serde_json::from_slice::<ToCoordinator>(input).is_ok(),
        serde_json::from_slice::<ToAgent>(input).is_ok(),
        Question::receive(&mut &input[..]).is_ok_and(|mut question| question.reals().is_ok()),
        marker_file::parse(&decode_typed(input)).is_ok(),
    ];
    understood.contains(&true).then_some(())
}

pub const FRAMES: &[&str] = &["\0\0\0\x09\0\0\0\x02\"Interim\"{}\0\0\0\x09\0\0\0\0\"Interim\"\0\0"];

/// What a job's coordinator reads must not depend on how the network has fragmented it.
pub fn frames(input: &[u8]) -> Option<()> {
    let in_pieces = |bytes: usize| {
        let (mut waiting, mut payloads) = (Vec::new(), Vec::new());
        for piece in input.chunks(bytes) {
            waiting.extend(piece);
            let whole = std::iter::from_fn(|| take_frame(&mut waiting));
            payloads.extend(whole.map(|frame| accepted(frame).map(|(_, payload)| payload)));
        }
        (payloads, waiting)
    };
    let at_once = in_pieces(usize::MAX);
    assert_eq!(at_once, in_pieces(3));
    at_once.0.first()?.as_ref().map(drop)
}

pub const MAPS: &[&str] =
    &["1000-4000 r-xp 00001000 08:01 7    /bin/a b (deleted)\n5000-6000 rwxp 00000000 00:00 0 \n"];

pub fn maps(input: &[u8]) -> Option<()> {
    let mut files = Files::default();
    let maps = Maps::parse(input, &mut files);
    let locations = Vec::from_iter(
        [0, 0x1000, 0x5fff, u64::MAX].into_iter().filter_map(|it| maps.location(it)),
    );
    for location in &locations {
        assert!(
            !matches!(location, eaves_sample::Location::InFile { file, .. } if *file >= files.paths.len())
        );
    }
    locations.first().map(drop)
}

pub const MCA: &[&str] = &[
    "Iterations: 100\nTotal uOps: 300\nDispatch Width: 6\n\n[1] [2] Instructions:\n 1 10 vaddpd\n\n\
    Resources:\n[0] - P0\n[1.1] - Load\n\nResource pressure per iteration:\n[0] [1.1]\n - 0.25\n",
];

pub fn mca(input: &[u8]) -> Option<()> {
    let report = mca::Report::parse(&decode_typed(input))?;
    let pressure = report.pressure.iter().map(|(_, cycles)| cycles);
    let mut figures = pressure.chain(&report.latencies).chain([&report.dispatch]);
    assert!(figures.all(|it| it.is_finite() && *it >= 0.0), "{report:?}");
    Some(())
}
